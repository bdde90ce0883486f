"""`retinue eval` runs eval files on a team file."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import wait
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder
from tqdm import tqdm

from agents_app.adapters.files import evals, issues, team_folders
from agents_app.adapters.scripted import is_scripted
from agents_app.api.rest.eval_runs import describe
from agents_app.engine.commands import Refused
from agents_app.engine.evals.cases import Case
from agents_app.engine.evals.warnings import check_cases
from agents_app.engine.issues import Place
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean_text, counted, shorten
from agents_app.models import Attempt, EvalRun, Experiment
from agents_app.runtime import connections
from agents_app.runtime.evals import experiments, results, runs
from agents_app.runtime.evals.results import CaseResult, Figures, Report
from agents_app.runtime.skills import pins
from agents_app.runtime.teams.imports import read_path
from agents_app.runtime.worker.scope import Scope
from agents_app.runtime.worker.worker import Worker
from agents_app.web.figures import relative
from dashboard.management import junit
from dashboard.management.base import DatabaseCommand
from dashboard.management.output import print_issues, printable
from dashboard.worker import HANDOVER_TIMEOUT

POLL_INTERVAL = 0.2
SECONDS_BETWEEN_LOG_LINES = 10  # of progress, where standard error is no terminal


class Command(DatabaseCommand):
    help = (
        "Runs the cases in eval files on a team file, and exits with 1 unless every run passed. "
        "No version is saved, and no tool with side effects runs. Hooks do."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("team", type=Path, metavar="TEAM.yaml", help="a team file, a team's or ADK's folder, or a zip")
        kinds = "YAML, JSON, CSV or ADK's. Default: the sets in the team's folder"
        files = add("files", nargs="+", type=Path, metavar="FILE", help=f"an eval file: {kinds}")
        files.required = False  # With nargs="*", Python 3.11 would refuse files that come after an option.
        add("--model", type=clean_text, default="", help="put every agent on this model")
        add("--baseline", type=Path, metavar="TEAM.yaml", help="compare with this team, for a verdict")
        add("--baseline-model", type=clean_text, default="", metavar="MODEL", help="compare with this model")
        add(
            "--judge", type=clean_text, default="", metavar="MODEL", help="default: the team file's own model"
        )
        add("--repeat", type=int, default=1, metavar="N", help="run each case this often")
        add("--max-cost", type=float, metavar="DOLLARS", help="start no further case once this is spent")
        add("--concurrency", type=int, default=4, metavar="N", help="cases at once (default: 4)")
        add("--json", action="store_true", dest="as_json", help="print the result as the API gives it")
        add("--junit", type=Path, metavar="FILE", help="also write a JUnit report")

    def handle(self, *args: Any, team: Path, files: list[Path] | None, **options: Any) -> None:
        spec = self._read_team(team)
        cases = self._read_cases(files, spec) if files else self._read_folder(team, spec)
        baseline = None
        if options["baseline"] or options["baseline_model"]:
            other = self._read_team(options["baseline"]) if options["baseline"] else spec
            baseline = other, options["baseline_model"]
        settings = runs.Options(
            options["repeat"], options["judge"], options["max_cost"], options["concurrency"]
        )

        if any(_calls_a_provider(*side) for side in filter(None, [(spec, options["model"]), baseline])):
            wait([connections.warm_up()])  # The import would otherwise count as the first cases' time.

        worker = Worker(Scope.of_own_experiments())
        worker.start()
        try:
            run = runs.start_from_files(
                spec, [c for _, c in cases], worker.name, options["model"], baseline, settings
            )
            worker.start_attempts()
            report = self._follow(run)
        except Refused as refusal:
            raise CommandError(printable(str(refusal))) from None
        finally:
            runs.discard(worker.name)
            wait([worker.stop()], HANDOVER_TIMEOUT)

        if options["as_json"]:
            self.stdout.write(json.dumps(describe(report), cls=DjangoJSONEncoder, indent=2))
        else:
            self._print(report)
        if options["junit"]:
            results_in_order = zip(cases, report.cases, strict=True)
            listed = [_junit_case(path, result) for (path, _), result in results_in_order]
            junit.write(options["junit"], "retinue eval", listed)
        if any(run.outcome != Attempt.Outcome.PASSED for case in report.cases for run in case.runs):
            raise SystemExit(1)

    def _read_team(self, path: Path) -> TeamSpec:
        try:
            return read_path(path).check(pins.check)[0]
        except issues.Refused as refusal:
            print_issues(self, refusal.issues, to_stderr=True)
            raise CommandError(printable(f"There are errors in {path}.")) from None

    def _read_cases(self, paths: list[Path], spec: TeamSpec) -> list[tuple[Path, Case]]:
        """Every file is read before any is refused, so that one attempt shows all the errors."""
        cases, broken = list[tuple[Path, Case]](), list[str]()
        for path in paths:
            try:
                file = (found := evals.from_path(path)).check()
                print_issues(self, found.locate(check_cases(file.cases, spec)), to_stderr=True)
                cases += [(path, case) for case in file.cases]
            except issues.Refused as refusal:
                print_issues(self, refusal.issues, to_stderr=True)
                broken.append(str(path))
        if broken:
            raise CommandError(printable(f"There are errors in {', '.join(broken)}."))
        return cases

    def _read_folder(self, path: Path, spec: TeamSpec) -> list[tuple[Path, Case]]:
        try:
            folder = team_folders.from_path(path)
            cases = [case for file in (folder.eval_sets() if folder else ()) for case in file.cases]
        except issues.Refused as refusal:
            print_issues(self, refusal.issues, to_stderr=True)
            raise CommandError(printable(f"There are errors in {path}.")) from None
        if not cases:
            raise CommandError(printable(f"Name an eval file, since {path} is no team's folder with cases."))
        warnings = [replace(each, place=Place(str(path))) for each in check_cases(cases, spec)]
        print_issues(self, warnings, to_stderr=True)
        return [(path, case) for case in cases]

    def _follow(self, run: EvalRun) -> Report:
        """Show progress until the run has ended. Ctrl-C cancels it, and the results so far are reported."""
        experiment = run.experiment
        pace = POLL_INTERVAL if self.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES
        stream = self.stderr._out  # Django's wrapper would end each update with a new line.
        with tqdm(
            total=experiment.attempts.count(), unit="run", file=stream, mininterval=pace, miniters=0
        ) as bar:
            try:
                while experiment.is_running:
                    time.sleep(POLL_INTERVAL)
                    experiment.refresh_from_db(fields=["status"])
                    [summary] = results.summaries([run])
                    bar.set_postfix_str(f"{summary.tally.failed:,} failed", refresh=False)
                    bar.update(summary.finished - bar.n)
            except KeyboardInterrupt:
                experiments.cancel(run.pk)
        experiment.refresh_from_db()
        return results.report(run)

    def _print(self, report: Report) -> None:
        for case in report.worst_first:
            if case.tally.failed or case.tally.errors:
                self.stdout.write(printable(f"{case.name}: {_summary(case)}"), self.style.ERROR)
                for line in _details(case):
                    self.stdout.write(printable(f"  {line}"))
        for line in _totals(report):
            self.stdout.write(printable(line))


def _calls_a_provider(spec: TeamSpec, model: str) -> bool:
    names = [model] if model else connections.model_names(spec)
    return any(not is_scripted(name) and not connections.check_model(name) for name in names)


def _summary(case: CaseResult) -> str:
    tally, count = case.tally, len(case.runs)
    if count == 1:
        words = [case.runs[0].outcome]
    else:
        words = [
            f"{tally.passed} of {count} passed",
            *([counted(tally.errors, "error")] if tally.errors else []),
        ]
    words += ["unsteady"] * tally.is_unsteady + ["worse than the baseline"] * (case.change == "worse")
    return ", ".join(words)


def _details(case: CaseResult) -> Iterator[str]:
    """The checks that did not pass, in the first run that failed and in the first that ended in an error."""
    for outcome in (Attempt.Outcome.FAILED, Attempt.Outcome.ERROR):
        if run := next((each for each in case.runs if each.outcome == outcome), None):
            has_turns = any(check.turn > 1 for check in run.checks)
            for check in run.checks:
                if not check.passed:
                    yield f"Turn {check.turn}: " * has_turns + "Judge: " * check.is_judged + check.reason
            if any(check.is_judged and check.passed is False for check in run.checks):
                yield f"The answer was “{shorten(run.answer, 200)}”"
            if run.session_id:
                yield f"Session {run.session_id}"


def _totals(report: Report) -> Iterator[str]:
    experiment = report.run.experiment
    if experiment.cancelled_by:
        left = len(report.attempts) - report.finished
        yield f"{Experiment.Cause(experiment.cancelled_by).label} {counted(left, 'run')} did not finish."
    yield f"{'Candidate: ' * bool(report.baseline)}{_figures(report.candidate)}"
    if report.baseline:
        yield f"Baseline:  {_figures(report.baseline)}"
        if change := relative(report.candidate.cost_per_run, report.baseline.cost_per_run):
            yield f"A session of the candidate costs {change}."
    if experiment.judge:
        cost = f", ${report.judge_cost:.4f}" if report.judge_cost else ""
        yield f"Judge: {experiment.judge}{cost}"
    if found := report.comparison:
        yield (
            f"Verdict: {report.verdict} ({counted(found.worse, 'case')} worse, {found.better:,} better, "
            f"{found.same:,} the same; p = {found.p_value:.2g})"
        )


def _figures(figures: Figures) -> str:
    tally = figures.tally
    parts = [f"{tally.passed:,} passed", f"{tally.failed:,} failed", counted(tally.errors, "error")]
    if figures.cost:
        parts.append(f"${figures.cost:.4f}")
    if figures.median_seconds is not None:
        parts.append(f"median {figures.median_seconds:.2f} s")
    return ", ".join(parts)


def _junit_case(path: Path, case: CaseResult) -> junit.Case:
    problem = case.first_problem
    summary = problem.reason if problem else _summary(case)
    if case.tally.passed == len(case.runs):
        return junit.Case(case.name, "passed", summary, group=str(path))
    outcome: junit.Outcome = "failure" if case.tally.failed else "error"
    return junit.Case(case.name, outcome, summary, [_summary(case), *_details(case)], str(path))
