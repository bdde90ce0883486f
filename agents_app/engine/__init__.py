"""The rules of a team, as pure functions over a log of events. No Django, no I/O, no clock."""
