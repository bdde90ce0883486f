"""`retinue verify` replays recordings as regression tests."""

import asyncio
import difflib
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from agents_app.adapters.files.issues import Refused
from agents_app.adapters.files.recordings import read_recording
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.replay.recordings import InvalidRecording
from agents_app.engine.replay.replayer import PromptChange
from agents_app.engine.replay.verify import Action, Divergence, verify
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import counted, shorten
from agents_app.runtime.sessions import files
from agents_app.runtime.skills import pins
from agents_app.runtime.teams.imports import read_path
from agents_app.runtime.worker.executor import Executor
from agents_app.web.figures import dollars
from dashboard.management import junit
from dashboard.management.base import DatabaseCommand
from dashboard.management.junit import Case
from dashboard.management.output import print_issues, printable

LIVE_NOTE = (
    "--live compares routing and calls, and not whether an answer is right. "
    "To check answers, add these sessions to an eval set and run: retinue eval"
)


class Command(DatabaseCommand):
    help = (
        "Runs recorded sessions again, offline, and fails if routing, tool calls or state differ. "
        "No tool is ever run."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("recordings", nargs="+", type=Path, metavar="RECORDING")
        parser.add_argument("--team", type=Path, metavar="TEAM.yaml", help="default: each recording's own")
        parser.add_argument("--strict", action="store_true", help="also fail if a prompt has changed")
        parser.add_argument("--live", action="store_true", help="ask the real models, which costs money")
        parser.add_argument("--junit", type=Path, metavar="FILE", help="also write a JUnit report")

    def handle(self, *args: Any, recordings: list[Path], team: Path | None, **options: Any) -> None:
        spec = self.read_team(team) if team else None
        cases = []
        with asyncio.Runner() as runner:
            for path in recordings:
                case = run_case(path, spec, runner if options["live"] else None, options["strict"])
                cases.append(case)
                self.report(case)
        if options["live"]:
            self.stdout.write(LIVE_NOTE)
        if options["junit"]:
            junit.write(options["junit"], "retinue verify", cases)
        if failed := sum(case.outcome != "passed" for case in cases):
            raise CommandError(f"{failed} of {counted(len(cases), 'recording')} failed.")

    def read_team(self, path: Path) -> TeamSpec:
        try:
            return read_path(path).check()[0]
        except Refused as refusal:
            print_issues(self, refusal.issues)
            raise CommandError(printable(f"There are errors in {path}.")) from None

    def report(self, case: Case) -> None:
        style = self.style.SUCCESS if case.outcome == "passed" else self.style.ERROR
        self.stdout.write(printable(f"{case.name}: {case.summary}"), style)
        for line in case.details:
            self.stdout.write(printable(f"  {line}"))


def run_case(path: Path, spec: TeamSpec | None, live: asyncio.Runner | None, strict: bool) -> Case:
    try:
        recording = read_recording(path)
        executor = Executor.load(pins.borrow_missing(spec, recording.spec) if spec else recording.spec)
    except (InvalidRecording, InvalidTeam) as error:
        return Case(str(path), "error", str(error))
    if spec:
        searched = files.searched_for(spec, recording.entries, recording.contents)
        recording = replace(recording, entries=list(searched))
    ask = live and (lambda request: live.run(executor.call_model(request)))
    verdict = verify(recording, executor.team, ask)
    changes = [line for change in verdict.changed_prompts for line in _diff(change)]
    if verdict.reached_cost_limit is not None:
        summary = f"stopped: the run reached the team's cost limit of {dollars(verdict.reached_cost_limit)}"
        return Case(
            str(path), "error", summary, ["Raise limits.cost in the team to let it finish.", *changes]
        )
    if verdict.divergence:
        return Case(
            str(path), "failure", "failed: the run diverges", [*_explain(verdict.divergence), *changes]
        )
    if changes and strict:
        return Case(str(path), "failure", "failed: prompts have changed", changes)
    summary = "passed, with changed prompts" if changes else "passed"
    if verdict.changed_answer:
        then, now = (shorten(text, 300) for text in verdict.changed_answer)
        changes += ["An answer differs, which is not checked:", f"  recorded: {then}", f"  now:      {now}"]
    return Case(str(path), "passed", summary, changes)


def _explain(divergence: Divergence) -> Iterator[str]:
    recorded, instead = divergence.recorded, divergence.instead
    if recorded:
        yield f"First divergence, at event {recorded.seq} of the recording:"
    else:
        yield "First divergence:"
    yield f"  recorded: {_sentence(recorded) if recorded else 'nothing more'}"
    yield f"  now:      {_sentence(instead) if instead else 'this does not happen'}"


def _sentence(fact: Action) -> str:
    when = f"in turn {fact.turn}" if fact.turn else "at the start"
    subject = fact.path or ("" if fact.text.startswith("the ") else "the session")
    why = f" ({shorten(fact.detail, 300)})" if fact.detail else ""
    return shorten(f"{when}, {subject} {fact.text}", 600) + why


def _diff(change: PromptChange) -> Iterator[str]:
    yield f"Changed: the {change.part} of {change.agent}"
    sides = [change.recorded, change.now]
    if change.part == "tools":
        sides = [json.dumps(json.loads(side), indent=1, ensure_ascii=False) for side in sides]
    lines = difflib.unified_diff(sides[0].splitlines(), sides[1].splitlines(), n=1, lineterm="")
    yield from (f"  {line}" for line in list(lines)[2:] if not line.startswith("@@"))
