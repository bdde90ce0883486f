from agents_app.models.agents import Agent
from agents_app.models.teams import Team, TeamVersion

__all__ = ["Agent", "Team", "TeamVersion"]
