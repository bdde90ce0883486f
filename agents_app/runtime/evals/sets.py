"""Eval sets and their cases. A command raises Refused, with nothing stored."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Count, QuerySet

from agents_app.adapters.files.evals import write_evals
from agents_app.adapters.files.text import MAX_BYTES
from agents_app.engine.commands import Refused, TooLarge
from agents_app.engine.evals import capture
from agents_app.engine.evals.cases import MAX_CASES, Case, EvalFile
from agents_app.engine.evals.checks import AnyCheck
from agents_app.engine.log.events import MessageImported
from agents_app.engine.text import clean_text, counted, to_json
from agents_app.engine.trace.spans import Trace
from agents_app.models import EvalCase, EvalSet, Session, Team
from agents_app.runtime.evals import experiments, files
from agents_app.runtime.sessions import store
from agents_app.runtime.teams.documents import same

BATCH_SIZE = 100  # cases from sessions in one commit


def existing() -> QuerySet[EvalSet]:
    """The sets of the teams that are not deleted."""
    return EvalSet.objects.filter(team__deleted=None)


def with_sizes(sets: QuerySet[EvalSet]) -> list[tuple[EvalSet, int]]:
    """Each set with its number of cases, by name, in one query."""
    return [(each, each.size) for each in sets.annotate(size=Count("cases")).order_by("name", "pk")]


@transaction.atomic
def create(team: Team, name: str, cases: Sequence[Case] = ()) -> EvalSet:
    eval_set = team.eval_sets.create(name=_checked_name(name))
    add_cases(eval_set, cases)
    return eval_set


def rename(eval_set: EvalSet, name: str) -> None:
    eval_set.name = _checked_name(name)
    eval_set.save(update_fields=["name"])


def delete(eval_set: EvalSet) -> None:
    """Delete a set with its runs and their sessions."""
    if Team.objects.filter(required_evals=eval_set).exists():
        advice = "Choose another set, or none, on the team's Publish tab first."
        raise Refused(f"A version must pass “{eval_set}” to be published, so it cannot be deleted. {advice}")
    for run_id in list(eval_set.runs.values_list("pk", flat=True)):
        experiments.delete(run_id)
    eval_set.delete()


@transaction.atomic
def add_cases(eval_set: EvalSet, cases: Iterable[Case]) -> list[EvalCase]:
    return _insert(eval_set, [_row(eval_set, case) for case in cases])


@transaction.atomic
def replace_cases(eval_set: EvalSet, cases: Iterable[Case]) -> None:
    """Make the set hold just these, as when its file is imported again. Past runs keep their own copies."""
    sessions = dict(eval_set.cases.exclude(session=None).values_list("name", "session"))
    rows = [_row(eval_set, case) for case in cases]
    for row in rows:
        row.session_id = sessions.get(row.name)
    # The old cases go last, because the new ones may name files that only they keep.
    old = list(eval_set.cases.values_list("pk", flat=True))
    _insert(eval_set, rows, replaced=len(old))
    eval_set.cases.filter(pk__lte=max(old, default=0)).only("pk").delete()


@transaction.atomic
def change_case(row: EvalCase, case: Case) -> None:
    changed = _row(row.eval_set, case)
    row.name, row.document, row.spec = changed.name, changed.document, changed.spec
    row.save(update_fields=["name", "document"])
    files.keep_only_current(row)


def case_from(session: Session, expect: Sequence[AnyCheck] = (), name: str = "") -> Case:
    """The case that `add_session` would store. `expect` is for its last turn."""
    trace = Trace.of(list(store.read(session.pk)))
    case = capture.case_from(session.version.spec, trace, name or session.title, expect)
    if session.policy.is_isolated and (earlier := experiments.case_of(session)):
        return case.model_copy(update={"tools": earlier.tools, "simulated_user": earlier.simulated_user})
    return case


def _whole_case(session: Session, expect: Sequence[AnyCheck], name: str = "") -> Case:
    """A diagnosis forks the session, and so keeps a caller's history. A stored case would run without it."""
    payloads = session.events.filter(type=MessageImported.type).values_list("payload", flat=True)
    if any(json.loads(payload)["role"] != "system" for payload in payloads):
        raise Refused("This session began with its caller’s history, which a case cannot hold.", "session")
    return case_from(session, expect, name)


def add_session(
    eval_set: EvalSet, session: Session, expect: Sequence[AnyCheck] = (), name: str = ""
) -> EvalCase:
    """Add a session's messages, decisions, starting state and tool results as a case."""
    return _insert(eval_set, [_row(eval_set, _whole_case(session, expect, name), session)])[0]


@dataclass
class Added:
    count: int = 0
    already_there: int = 0  # sessions that the set has a case from
    skipped: list[tuple[Session, str]] = field(default_factory=list)  # each with why it makes no case


def add_sessions(eval_set: EvalSet, sessions: QuerySet[Session], expect: Sequence[AnyCheck] = ()) -> Added:
    """Add a case for each of these sessions that the set has none from, in the queryset's order."""
    known = set(eval_set.cases.values_list("session", flat=True))
    wanted = list(dict.fromkeys(sessions.values_list("pk", flat=True)[: 2 * MAX_CASES + 1]))
    new = [session_id for session_id in wanted if session_id not in known]
    _check_room(eval_set, len(new))
    added = Added(already_there=len(wanted) - len(new))
    for start in range(0, len(new), BATCH_SIZE):
        batch = new[start : start + BATCH_SIZE]
        found = Session.objects.select_related("version").defer("state").in_bulk(batch)
        rows = []
        for session in filter(None, map(found.get, batch)):
            try:
                rows.append(_row(eval_set, _whole_case(session, expect), session))
            except Refused as refusal:
                added.skipped.append((session, str(refusal)))
        added.count += len(_insert(eval_set, rows))
    return added


def as_file(eval_set: EvalSet) -> EvalFile:
    return EvalFile(name=eval_set.name, cases=[row.spec for row in eval_set.cases.all()])


@dataclass(frozen=True)
class Match:
    """A file beside the team's set of its name, if there is one."""

    file: EvalFile
    stored: EvalSet | None
    stored_size: int
    differs: bool

    @property
    def outcome(self) -> str:
        """What importing the file did, as a sentence."""
        subject, size = f"The eval set “{self.file.name}”", counted(len(self.file.cases), "case")
        if self.stored is None:
            return f"{subject} was imported with {size}."
        if self.differs:
            return f"{subject} now has the folder's {size} in place of its {self.stored_size:,}."
        return f"{subject} does not differ."


def match(team: Team, files: Sequence[EvalFile]) -> list[Match]:
    """Pair each file with a set. Several of one name are paired in their order."""
    unpaired, matches = list(team.eval_sets.order_by("pk")), []
    for file in files:
        if stored := next((each for each in unpaired if each.name == file.name), None):
            unpaired.remove(stored)
            own = as_file(stored)
            matches.append(Match(file, stored, len(own.cases), not same(own.document(), file.document())))
        else:
            matches.append(Match(file, None, 0, differs=True))
    return matches


def export(eval_set: EvalSet) -> str:
    """The set as YAML, which `retinue eval` and an import read."""
    cases = files.with_contents(as_file(eval_set).cases)
    return write_evals(EvalFile(name=eval_set.name, cases=list(cases)))


def _row(eval_set: EvalSet, case: Case, session: Session | None = None) -> EvalCase:
    """A case that brings the bytes of a file needs a transaction, which must go on to insert the row."""
    document = (case := files.store(case)).document()
    if len(to_json(document).encode()) > MAX_BYTES:
        raise TooLarge(f"The case “{case.name}” is larger than the limit of {MAX_BYTES / 1e6:g} MB.", "cases")
    row = EvalCase(eval_set=eval_set, name=case.name, document=document, session=session)
    row.spec = case
    return row


@transaction.atomic
def _insert(eval_set: EvalSet, rows: list[EvalCase], replaced: int = 0) -> list[EvalCase]:
    EvalSet.objects.select_for_update(no_key=True).only("pk").get(pk=eval_set.pk)
    _check_room(eval_set, len(rows) - replaced)
    if from_sessions := [row for row in rows if row.session_id]:
        _number_repeated_names(
            from_sessions, set() if replaced else set(eval_set.cases.values_list("name", flat=True))
        )
    files.keep_for_cases(EvalCase.objects.bulk_create(rows, batch_size=BATCH_SIZE))
    return rows


def _number_repeated_names(rows: list[EvalCase], taken: set[str]) -> None:
    """Sessions often begin with the same words, and a run's results must tell their cases apart."""
    numbers: Counter[str] = Counter()
    for row in rows:
        title = row.name
        while row.name in taken:
            numbers[title] += 1
            row.name = f"{title[:190]} ({numbers[title] + 1})"
        taken.add(row.name)
        row.document["name"], row.spec = row.name, row.spec.model_copy(update={"name": row.name})


def _check_room(eval_set: EvalSet, more: int) -> None:
    if (present := eval_set.cases.count()) + more > MAX_CASES:
        raise TooLarge(
            f"A set may hold {MAX_CASES:,} cases, and this one has room for {MAX_CASES - present:,} more.",
            "cases",
        )


def _checked_name(name: str) -> str:
    name = clean_text(name).strip()
    if not 0 < len(name) <= 200:
        raise Refused("An eval set needs a name of up to 200 characters.", "name")
    return name
