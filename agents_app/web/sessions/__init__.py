"""The session page, on which live and replay are the same thing: the log, folded up to one event."""
