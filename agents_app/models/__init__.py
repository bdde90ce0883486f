from agents_app.models.agents import Agent
from agents_app.models.connections import Connection
from agents_app.models.examples import LoadedExample
from agents_app.models.teams import Team, TeamVersion

__all__ = ["Agent", "Connection", "LoadedExample", "Team", "TeamVersion"]
