"""The timeline's rows for each event, in plain words.

Each type of event registers one function with `rows_for`, in the module for its subject. A test fails for a
type that has none.
"""

from agents_app.web.sessions.event_rows import agents, models, tools, turns  # noqa: F401  (registers functions)
