"""The database models. Import them from here."""

from agents_app.models.accounts import LOCAL, Caller, Person, Role, SignInAttempt, Token
from agents_app.models.connections import Connection, RemoteKey
from agents_app.models.coordination import CallSlot, Throttle, Worker
from agents_app.models.documents import SkillIndex, SkillIndexPart
from agents_app.models.evals import (
    Attempt,
    CaseBlob,
    Diagnosis,
    EvalCase,
    EvalRun,
    EvalSet,
    Experiment,
    ExperimentBlob,
    ExperimentCase,
)
from agents_app.models.figures import AgentFigures, SessionFigures
from agents_app.models.files import Blob, Extraction, SessionBlob
from agents_app.models.findings import Problem, Rating, SearchSegment, Tag
from agents_app.models.proposals import Proposal
from agents_app.models.schedules import Schedule, ScheduleRun
from agents_app.models.sessions import (
    Cancellation,
    Checkpoint,
    Event,
    EventExcerpt,
    IdempotencyKey,
    Memory,
    Session,
    SharedValue,
    TranscriptDigest,
    Trial,
)
from agents_app.models.skills import Skill, SkillFile, SkillVersion, TriggerTest
from agents_app.models.teams import Agent, DraftStep, LoadedExample, Publication, Team, TeamVersion
from agents_app.models.tools import McpListing, McpServer, McpSession, Tool
from agents_app.models.webhooks import Delivery, Webhook

__all__ = [
    "LOCAL",
    "Agent",
    "AgentFigures",
    "Attempt",
    "Blob",
    "CallSlot",
    "Caller",
    "Cancellation",
    "CaseBlob",
    "Checkpoint",
    "Connection",
    "Delivery",
    "Diagnosis",
    "DraftStep",
    "EvalCase",
    "EvalRun",
    "EvalSet",
    "Event",
    "EventExcerpt",
    "Experiment",
    "ExperimentBlob",
    "ExperimentCase",
    "Extraction",
    "IdempotencyKey",
    "LoadedExample",
    "McpListing",
    "McpServer",
    "McpSession",
    "Memory",
    "Person",
    "Problem",
    "Proposal",
    "Publication",
    "Rating",
    "RemoteKey",
    "Role",
    "Schedule",
    "ScheduleRun",
    "SearchSegment",
    "Session",
    "SessionBlob",
    "SessionFigures",
    "SharedValue",
    "SignInAttempt",
    "Skill",
    "SkillFile",
    "SkillIndex",
    "SkillIndexPart",
    "SkillVersion",
    "Tag",
    "Team",
    "TeamVersion",
    "Throttle",
    "Token",
    "Tool",
    "TranscriptDigest",
    "Trial",
    "TriggerTest",
    "Webhook",
    "Worker",
]
