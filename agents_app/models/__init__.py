from agents_app.models.agents import Agent
from agents_app.models.connections import Connection
from agents_app.models.examples import LoadedExample
from agents_app.models.teams import Team, TeamVersion
from agents_app.models.tools import McpServer, Tool

__all__ = ["Agent", "Connection", "LoadedExample", "McpServer", "Team", "TeamVersion", "Tool"]
