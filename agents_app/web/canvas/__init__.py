"""The drawing of a team, which the builder, the session page, the Overview and the list of teams share."""

from agents_app.web.canvas.drawing import (
    Activity,
    Badge,
    Change,
    Drawing,
    Editing,
    Links,
    Status,
    Traffic,
    draw,
)

__all__ = ["Activity", "Badge", "Change", "Drawing", "Editing", "Links", "Status", "Traffic", "draw"]
