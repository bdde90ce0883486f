"""The session page. Watching live and replaying are the same thing: the log, folded up to one event.

`views` serves the page and takes the user's commands, `rendering` turns a session into panes of HTML, and
`live` sends each change to those panes over a WebSocket. `event_rows` words each event for the timeline.
"""
