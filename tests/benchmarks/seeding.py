"""A database of many sessions, for the benchmarks of the pages that look across sessions.

A few hundred sessions of three teams are simulated and stored as workers would store them. The rest are
copies of their rows, each with its own times, cost, title and text. Copies have no events, which those pages
never read. Set TEST_DATABASE_URL to use PostgreSQL.
"""

import os
import random
import uuid
from collections import defaultdict
from contextlib import contextmanager
from copy import copy
from datetime import timedelta
from itertools import accumulate
from unittest.mock import patch

import django

os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", RETINUE_LOG_LEVEL="ERROR")
django.setup()

from django.db import connection, models, transaction  # noqa: E402
from django.utils import timezone  # noqa: E402

from agents_app.engine.effects import ModelFailure, ModelReply, ToolResult, Usage  # noqa: E402
from agents_app.models import Event, SearchSegment, Session, Tag  # noqa: E402
from agents_app.models.figures import SessionPart  # noqa: E402
from agents_app.runtime.sessions.search_index import Passage, SegmentDraft  # noqa: E402
from tests.support.session_pages import index_text, store  # noqa: E402
from tests.support.simulation import Simulation, as_outcome  # noqa: E402
from tests.support.teams import agent, finish, say, schema, team, tool, use  # noqa: E402

DAYS, ORIGINALS, BATCH_SIZE = 90, 300, 2_000
TEAMS = {"Support": 80, "Billing": 18, "Research": 2}  # each with its share of the sessions
OUTCOMES = {"answered": 90, "tool_error": 5, "failed": 2, "delegate_failed": 2, "waiting": 1}
COMMON_WORDS = (
    "the order your is to a of and for refund please delivery was arrived broken address 退款 订单 Zürich"
)


@contextmanager
def scratch_database():
    own_database = connection.settings_dict["NAME"]
    connection.creation.create_test_db(verbosity=0, autoclobber=True)
    try:
        yield
    finally:
        connection.creation.destroy_test_db(own_database, verbosity=0)


class Writer:
    """Random text in which the nth most common of 30,000 words is n times rarer than the first."""

    def __init__(self, chance):
        syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
        made_up = ("".join(chance.choices(syllables, k=chance.randint(3, 4))) for _ in range(30_000))
        self.words = [*COMMON_WORDS.split(), *made_up]
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))
        self.chance = chance

    def text(self, words):
        return " ".join(self.chance.choices(self.words, cum_weights=self.weights, k=words))


def seed(count):
    """Store `count` sessions over the last 90 days, and return the `Writer` of their text.

    Each team has had three versions, one after another. Session number N mentions the order `R-N`.
    """
    chance = random.Random(1)
    writer = Writer(chance)
    simulated = min(count, ORIGINALS)
    originals = [_simulate(writer, version=1 + number * 3 // simulated) for number in range(simulated)]
    index_text()
    by_version = [originals[part * simulated // 3 : (part + 1) * simulated // 3] for part in range(3)]
    rows = {session.pk: list(_derived_rows(session)) for session in originals}
    stored = Session.objects.in_bulk()
    now, copies = timezone.now(), count - simulated
    for first in range(0, copies, BATCH_SIZE):
        batch = defaultdict(list)
        for number in range(first, min(first + BATCH_SIZE, copies)):
            original = stored[chance.choice(by_version[number * 3 // copies]).pk]
            shift = now - timedelta(days=DAYS * (1 - number / copies)) - original.updated
            for row in _copy(original, rows[original.pk], number, shift, writer):
                batch[type(row)].append(row)
        with transaction.atomic(), _keeping_times():
            for model, of_model in batch.items():
                model._default_manager.bulk_create(of_model)
    if connection.vendor == "postgresql":  # as autovacuum does; nothing gathers statistics for SQLite
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
    return writer


def _simulate(writer, version):
    chance = writer.chance
    name, outcome = (chance.choices(list(each), list(each.values()))[0] for each in (TEAMS, OUTCOMES))
    document = team(
        agent("desk", sub_agents=["refunds"], tools=["get_order", "pay"], instruction=f"Policy {version}."),
        agent("refunds", "task"),
        tools=[tool("get_order", schema(id="string")), tool("pay", require_confirmation=True)],
        name=name,
    )
    refused = ModelFailure("permanent", "The key was refused.")
    delegates = outcome == "delegate_failed" or chance.random() < 0.3
    desk = [
        use("get_order", id=f"R-{chance.randrange(10**6, 10**7)}"),
        *([use("refunds", request=writer.text(10))] if delegates else []),
        {"failed": refused, "waiting": use("pay")}.get(outcome, say(writer.text(50))),
    ]
    scripts = {"desk": desk, "refunds": [refused if outcome == "delegate_failed" else finish(result="Paid")]}
    priced = {who: [_priced(reply, chance) for reply in replies] for who, replies in scripts.items()}
    result = (
        ToolResult(error="HTTP 500") if outcome == "tool_error" else ToolResult({"note": writer.text(60)})
    )
    run = Simulation(document, priced, run_tool=lambda request: result).say(writer.text(12))
    time, log = timezone.now() - timedelta(minutes=5), []
    for entry in run.log:
        time += timedelta(seconds=chance.lognormvariate(-1.5, 1))
        log.append(entry._replace(time=time))
    return store(document, log)


def _priced(reply, chance):
    if not isinstance(outcome := as_outcome(reply), ModelReply):
        return outcome
    tokens = round(chance.lognormvariate(7, 0.7))
    return ModelReply(outcome.text, outcome.calls, usage=Usage(tokens, 60, cost=tokens * 3e-6))


def _derived_rows(session):
    for relation in Session._meta.related_objects:
        if relation.related_model not in (Session, Event, SearchSegment):
            yield from relation.related_model._default_manager.filter(**{relation.field.name: session})


def _copy(original, derived_rows, number, shift, writer):
    chance = writer.chance
    session = _shifted(original, shift)
    session.pk, session.title, answer = uuid.uuid4(), f"{writer.text(8)} R-{number}", writer.text(50)
    session.preview = answer[:200] if original.preview else ""
    session.cost *= chance.uniform(0.99, 1.01)
    session.running_seconds *= chance.uniform(0.99, 1.01)
    yield session
    for row in derived_rows:
        row = _shifted(row, shift)
        if isinstance(row._meta.pk, models.AutoField):
            row.pk = None
        row.session_id = session.pk
        yield row
    if chance.random() < 0.02:
        yield Tag(session_id=session.pk, name=chance.choice(["to review", "good example", "escalated"]))
    # One session in fifty is long enough to need several segments.
    parts = 3 if chance.random() < 0.02 else 1
    for part in range(1, parts + 1):
        draft = SegmentDraft()
        results = [writer.text(250) for _ in range(18)] if part < parts else [writer.text(60)]
        for seq, text in enumerate([session.title, *results, answer], 2):
            draft.add(Passage(seq, "desk" if seq > 2 else "", text))
        yield draft.segment(session, is_only=parts == 1, is_closed=part < parts)


def _shifted(row, shift):
    row = copy(row)
    for field in row._meta.concrete_fields:
        if isinstance(field, models.DateTimeField) and (time := getattr(row, field.name)):
            setattr(row, field.name, time + shift)
    if isinstance(row, SessionPart):
        row.started += round(shift.total_seconds())
    return row


@contextmanager
def _keeping_times():
    with patch.object(Session._meta.get_field("updated"), "auto_now_add", False):
        yield
