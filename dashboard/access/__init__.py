"""Access control.

`origins` refuses requests from the wrong host or site, `rules` says which role each route needs, and
`middleware` and `sockets` enforce those roles. Views need no check of their own.
"""
