"""Who gets in.

`gate` turns away what no mode accepts, `rules` says which role each route needs, and `middleware` and
`sockets` hold people to that. Views need no check of their own.
"""
