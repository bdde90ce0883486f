from agents_app.models.teams import Team, TeamVersion

__all__ = ["Team", "TeamVersion"]
