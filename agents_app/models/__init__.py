from agents_app.models.accounts import Person, Role, SignInAttempt, Token
from agents_app.models.agents import Agent
from agents_app.models.connections import Connection
from agents_app.models.examples import LoadedExample
from agents_app.models.remotes import Cancellation, RemoteKey
from agents_app.models.sessions import Event, Memory, Session, SharedValue
from agents_app.models.skills import Blob, Skill, SkillFile, SkillVersion, TriggerTest
from agents_app.models.teams import Team, TeamVersion
from agents_app.models.throttles import CallSlot, Throttle
from agents_app.models.tools import McpServer, McpSession, Tool
from agents_app.models.workers import Worker

__all__ = [
    "Agent",
    "Blob",
    "CallSlot",
    "Cancellation",
    "Connection",
    "Event",
    "LoadedExample",
    "McpServer",
    "McpSession",
    "Memory",
    "Person",
    "RemoteKey",
    "Role",
    "Session",
    "SharedValue",
    "SignInAttempt",
    "Skill",
    "SkillFile",
    "SkillVersion",
    "Team",
    "TeamVersion",
    "Throttle",
    "Token",
    "Tool",
    "TriggerTest",
    "Worker",
]
