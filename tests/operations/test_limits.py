import csv
import re
from pathlib import Path

import pytest
from django.conf import settings
from django.urls import get_resolver

from agents_app.adapters import webhooks
from agents_app.adapters.documents import index
from agents_app.adapters.documents.extraction import DEFAULT_LIMITS
from agents_app.adapters.files import adk, eval_tables, folders, reader, recordings, text
from agents_app.adapters.llm.client import MAX_REPLY_LENGTH
from agents_app.adapters.remote.a2a import MAX_RESPONSE_SIZE
from agents_app.adapters.remote.exchange import MAX_ANSWER_LENGTH, MAX_PROGRESS_NOTES
from agents_app.adapters.skills import manifest, reading, rules, sources, trees
from agents_app.adapters.tools import discovery, functions, hooks, http_client, sandbox
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, TooLarge
from agents_app.adapters.tools.http import MAX_ERROR_LENGTH
from agents_app.adapters.tools.mcp.operations import MAX_TOOLS
from agents_app.adapters.tools.openapi import api, document, inputs, schemas
from agents_app.engine import commands
from agents_app.engine.agents.llm import MAX_CALLS
from agents_app.engine.agents.remote import MAX_PROGRESS_LENGTH
from agents_app.engine.evals import cases, diagnosis, driver
from agents_app.engine.files import references, texts
from agents_app.engine.log import delegation
from agents_app.engine.log.content import MAX_RESULT_LENGTH
from agents_app.engine.policy import patterns
from agents_app.engine.policy.limits import MAX_EVENTS
from agents_app.engine.skills.package import MAX_PHASES, MAX_SMALL_BYTES
from agents_app.engine.team.checks import warnings
from agents_app.engine.team.resolved import MAX_TOOLS_AT_ONCE
from agents_app.engine.team.spec import Guard, TeamSpec
from agents_app.engine.text import MAX_DEPTH
from agents_app.models import slugs
from agents_app.models.webhooks import MAX_URL_LENGTH
from agents_app.runtime.accounts import sign_in_limits, tokens
from agents_app.runtime.evals import experiments, runs
from agents_app.runtime.proposals import commands as proposals
from agents_app.runtime.schedules import commands as schedules
from agents_app.runtime.schedules import cron, firing
from agents_app.runtime.sessions import feedback, filters, idempotency
from agents_app.runtime.sessions.commands import MAX_METADATA_LENGTH
from agents_app.runtime.skills import documents, indexing, triggers
from agents_app.runtime.teams import history, repository
from agents_app.runtime.tools import mail, mcp_sessions, openapi
from agents_app.runtime.webhooks import outbox
from agents_app.runtime.webhooks.commands import MAX_WEBHOOKS
from agents_app.runtime.worker import webhooks as sender
from agents_app.toolkit import ToolContext
from agents_app.web.evals import from_sessions
from agents_app.web.history.views import MAX_IMPORTED, MAX_IMPORTED_BYTES
from dashboard import limits

UNITS = {"": 1, " kB": 10**3, " MB": 10**6}
MOST = {name: field.get("maxItems") for name, field in TeamSpec.model_json_schema()["properties"].items()}
IN_THE_CODE = {
    "Requests from one address": [settings.REQUESTS_PER_MINUTE],
    "A request's body": [limits.MAX_BODY],
    "A body that uploads a team or an OpenAPI file": [limits.MAX_UPLOAD],
    "A body that uploads skills": [limits.MAX_SKILL_UPLOAD],
    "A body that uploads a recording": [limits.MAX_RECORDING_UPLOAD],
    "Fields in a form": [settings.DATA_UPLOAD_MAX_NUMBER_FIELDS],
    "A message on a socket": [limits.MAX_SOCKET_MESSAGE],
    "Values in a team file or an API body": [reader.MAX_VALUES],
    "Nesting in a team file or an API body": [MAX_DEPTH],
    "A message, or the reason for a decision": [commands.MAX_MESSAGE_LENGTH],
    "Queued messages in a session": [commands.MAX_QUEUED_MESSAGES],
    "The history that a chat completion gives a new session": [commands.MAX_IMPORTED_MESSAGES],
    "The state that a session is started with": [commands.MAX_STATE_LENGTH],
    "A team file": [text.MAX_BYTES],
    "A team": [MOST["agents"], MOST["tools"], MOST["skills"]],
    "A draft's undo history": [history.MAX_STEPS, history.MAX_SIZE],
    "A version's note": [repository.MAX_NOTE],
    "A team's slug": [slugs.MAX_LENGTH],
    "Schedules of a team": [schedules.MAX_SCHEDULES, cron.MAX_LENGTH],
    "The runs that a schedule remembers": [firing.MAX_RUNS],
    "A description of a team or a change": [proposals.MAX_REQUEST_LENGTH],
    "An OpenAPI file": [document.MAX_BYTES, api.MAX_OPERATIONS, document.MAX_VALUES, document.MAX_DEPTH],
    "Operations in one import": [openapi.MAX_AT_ONCE],
    "The schemas of one operation": [schemas.MAX_SCHEMAS, inputs.DEPTHS[0]],
    "An ADK folder": [adk.MAX_AGENTS, adk.MAX_NESTING],
    "Guards of a team or an agent": [MOST["guards"]],
    "An uploaded zip or folder": [folders.MAX_ZIP_BYTES],
    "A skill": [reading.MAX_BYTES, reading.MAX_FILES],
    "Its `SKILL.md` or `rules.yaml`": [reading.MAX_PARSED_BYTES],
    "The fields of its `SKILL.md`": [manifest.MAX_FRONT_MATTER_LENGTH, manifest.MAX_DESCRIPTION_LENGTH],
    "A skill that a recording carries": [MAX_SMALL_BYTES],
    "A document": [DEFAULT_LIMITS.pages, DEFAULT_LIMITS.characters],
    "A DOCX file, unpacked": [DEFAULT_LIMITS.unpacked],
    "Parsing a PDF, DOCX or HTML file": [DEFAULT_LIMITS.seconds, DEFAULT_LIMITS.memory // 2**20],
    "Parsing one of a skill's files": [indexing.LIMITS.seconds],
    "The text of a skill's documents": [indexing.MAX_CHARACTERS],
    "A search of a skill": [index.MAX_QUERY_LENGTH, index.MAX_TERMS],
    "A search's wait for its index": [documents.MAX_WAIT],
    "Its phases": [MAX_PHASES],
    "Its template or checklist": [MAX_RESULT_LENGTH, rules.MAX_PARTS],
    "One import of skills": [trees.MAX_SKILLS, trees.MAX_BYTES, sources.MAX_ZIP_ENTRIES],
    "Scripts and runs of code at once": [sandbox.MAX_RUNS],
    "A skill's script": [sandbox.Limits().seconds, sandbox.Limits().output],
    "A rating's note": [feedback.MAX_NOTE_LENGTH],
    "Tags of a session": [feedback.MAX_TAGS, feedback.MAX_TAG_LENGTH],
    "A search": [filters.MAX_QUERY_LENGTH],
    "A zip of recordings that is uploaded": [MAX_IMPORTED, MAX_IMPORTED_BYTES],
    "An eval set": [cases.MAX_CASES],
    "A case": [cases.MAX_TURNS, cases.MAX_CHECKS, text.MAX_BYTES],
    "Teams in one “Add to evals”": [from_sessions.MAX_TEAMS],
    "An eval file": [text.MAX_BYTES, reader.MAX_VALUES],
    "A CSV file of cases": [eval_tables.MAX_COLUMNS, csv.field_size_limit()],
    "Forks in a diagnosis": [diagnosis.MAX_FORKS],
    "An eval run": [runs.MAX_REPEAT, runs.MAX_SESSIONS, experiments.MAX_CONCURRENCY],
    "A simulated user's messages in a turn": [driver.MAX_SIMULATED_MESSAGES],
    "A body that sends a message or eval cases": [limits.MAX_MESSAGE_BODY],
    "A file": [references.MAX_FILE_SIZE],
    "The files of a message": [references.MAX_MESSAGE_FILES, references.MAX_MESSAGE_SIZE],
    "The files of a tool's result": [references.MAX_RESULT_FILES, references.MAX_MESSAGE_SIZE],
    "The files of a session": [references.MAX_SESSION_FILES, references.MAX_SESSION_SIZE],
    "What a message carries of its files' text": [
        texts.MAX_EXCERPT_LENGTH,
        texts.MAX_MESSAGE_EXCERPTS_LENGTH,
    ],
    "Teams that call one another through a protocol": [commands.MAX_CALL_DEPTH],
    "An end user's id": [commands.MAX_END_USER_LENGTH],
    "A session's metadata": [MAX_METADATA_LENGTH],
    "An idempotency key": [idempotency.MAX_LENGTH],
    "Webhooks": [MAX_WEBHOOKS, MAX_URL_LENGTH],
    "A receiver's answer": [webhooks.TIMEOUT],
    "Attempts at once to one webhook": [sender.MAX_AT_ONCE],
    "The delivery log": [outbox.KEPT_FOR.days, sender.MAX_LOGGED_ATTEMPTS],
    "A recording": [recordings.MAX_BYTES, recordings.MAX_VALUES],
    "A tool's result": [MAX_RESPONSE_BYTES],
    "What a model is sent of a result": [MAX_RESULT_LENGTH],
    "A model's reply": [MAX_REPLY_LENGTH],
    "Calls in one reply": [MAX_CALLS],
    "Tools running at once in a session": [MAX_TOOLS_AT_ONCE],
    "Events in a turn": [MAX_EVENTS],
    "A response from an A2A agent": [MAX_RESPONSE_SIZE],
    "A remote member's answer": [MAX_ANSWER_LENGTH],
    "Tools of one MCP server": [MAX_TOOLS],
    "Open MCP sessions over HTTP": [mcp_sessions.MAX_WAITING, mcp_sessions.MAX_IDLE],
    "An HTTP tool's error": [MAX_ERROR_LENGTH],
    "API tokens of one person": [tokens.MAX_PER_PERSON],
    "Wrong passwords in a quarter of an hour": [
        sign_in_limits.MAX_PER_NAME_AND_ADDRESS,
        sign_in_limits.MAX_PER_ADDRESS,
        sign_in_limits.MAX_PER_NAME,
    ],
    "A guard's pattern": [Guard.model_json_schema()["properties"]["matches"]["maxLength"]],
    "Work of a redacting guard on one text": [patterns.MAX_SCANNED],
    "Tools offered to one agent": [warnings.MAX_TOOLS],
    "A delegate's memory": [delegation.MAX_EXCHANGES, delegation.MAX_MEMORY_LENGTH],
    "A remote member's progress": [MAX_PROGRESS_NOTES, MAX_PROGRESS_LENGTH],
    "Redirects of a GET": [http_client.MAX_REDIRECTS],
    "Recipients of an email": [mail.MAX_RECIPIENTS],
    "Importing a file of Python tools": [discovery.IMPORT_SECONDS],
    "Running a hook": [hooks.TIMEOUT],
    "A script's memory, files and processes": [
        sandbox.Limits().memory // 2**20,
        sandbox.Limits().file_size // 2**20,
        sandbox.Limits().processes,
    ],
    "Messages in a trigger test": [triggers.MAX_MESSAGES],
}


def test_the_table_says_what_the_code_does():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+?) \| (\d.*?) \|", page, re.MULTILINE)
    documented = {
        what: [int(n.replace(",", "")) * UNITS[unit] for n, unit in re.findall(r"(\d[\d,]*)( [kM]B)?", limit)]
        for what, limit in rows
    }
    assert documented == IN_THE_CODE


def test_a_request_has_room_for_all_that_its_content_may_be():
    assert commands.MAX_MESSAGE_LENGTH * len("%F0%9F%98%80") < limits.MAX_BODY
    assert folders.MAX_ZIP_BYTES < limits.MAX_UPLOAD
    assert sources.MAX_ZIP_BYTES * 4 / 3 < limits.MAX_SKILL_UPLOAD
    in_lines_of_base64 = references.MAX_MESSAGE_SIZE * 4 / 3 * 80 / 76
    assert in_lines_of_base64 + commands.MAX_MESSAGE_LENGTH * 12 < limits.MAX_MESSAGE_BODY
    assert recordings.MAX_BYTES < limits.MAX_RECORDING_UPLOAD


@pytest.mark.parametrize("route", limits.LARGE_BODIES)
def test_each_route_with_a_larger_limit_exists(route):
    namespace, name = route.split(":")
    assert name in get_resolver().namespace_dict[namespace][1].reverse_dict


def test_an_address_gets_a_minutes_worth_at_once_and_then_a_steady_rate(settings):
    settings.REQUESTS_PER_MINUTE, rate = 6, limits.RateLimiter()
    assert [rate.take("192.0.2.1", 0) for _ in range(7)] == [0] * 6 + [10]
    assert rate.take("192.0.2.2", 0) == 0
    assert [rate.take("192.0.2.1", now) for now in (5, 10, 10)] == [5, 0, 10]
    assert [rate.take("192.0.2.1", 9000) for _ in range(7)][-2:] == [0, 10]


def test_an_ipv6_network_is_one_address_but_ipv4_addresses_written_as_ipv6_are_not(settings):
    settings.REQUESTS_PER_MINUTE, rate = 1, limits.RateLimiter()
    addresses = [
        "2001:db8::1",
        "2001:db8::2",
        "2001:db8:0:1::1",
        "::ffff:192.0.2.1",
        "::ffff:192.0.2.2",
        "a:b",
    ]
    assert [rate.take(address, 0) for address in addresses] == [0, 60, 0, 0, 0, 0]


def test_brackets_and_commas_in_text_are_not_counted_as_values():
    document = '{"a": "[[,\\",,{", "b": [1, 2]}'
    assert [text.has_more_json_values(document, most) for most in (3, 4)] == [True, False]
    assert text.json_depth(document) == 2


@pytest.mark.parametrize(
    ("value", "state"),
    [("x" * MAX_RESPONSE_BYTES, {}), ("", {"k": "x" * MAX_RESPONSE_BYTES})],
    ids=["result", "state"],
)
def test_a_python_tool_is_held_to_the_size_of_a_result(value, state):
    with pytest.raises(TooLarge):
        functions._result(value, {}, ToolContext(state, "clerk"))
