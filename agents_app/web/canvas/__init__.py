"""The drawing of a team, which the builder, the session page and the list of teams share."""

from agents_app.web.canvas.drawing import Activity, Change, Drawing, Editing, Links, Status, draw

__all__ = ["Activity", "Change", "Drawing", "Editing", "Links", "Status", "draw"]
