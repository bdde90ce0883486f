"""Warnings about cases that are valid, but may not test what their author thinks."""

from collections.abc import Iterator, Sequence

from agents_app.engine.evals.cases import Case
from agents_app.engine.evals.checks import quoted
from agents_app.engine.issues import Issue, Path, suggestion
from agents_app.engine.team.checks.references import RESERVED
from agents_app.engine.team.spec import SEARCH_SKILL, TeamSpec


def check_cases(cases: Sequence[Case], spec: TeamSpec | None = None) -> Iterator[Issue]:
    """With the team, this also finds misspelt names: `never_calls` with one of those could never fail."""
    for index, case in enumerate(cases):
        for code, path, detail in _check_case(case, spec):
            yield Issue(code, ("cases", index, *path), detail, "warning", f"Case {quoted(case.name, 70)}:")


def _check_case(case: Case, spec: TeamSpec | None) -> Iterator[tuple[str, Path, str]]:
    if not case.checks:
        yield "no_checks", (), "it has no checks, so it passes unless a turn fails."
    if spec is None:
        return
    tools = {name for agent in spec.agents for name in (*agent.tools, agent.tool) if name}
    known = {*tools, *spec.agents_by_name, *RESERVED, SEARCH_SKILL}
    named: list[tuple[Path, str]] = [(("tools", name), name) for name in case.tools]
    for number, turn in enumerate(case.turns):
        inside: Path = ("turns", number) if len(case.turns) > 1 else ()
        for position, check in enumerate(turn.expect):
            named += [((*inside, "expect", position), name) for name in dict.fromkeys(check.names)]
    for path, name in named:
        if name not in known:
            yield "unknown_name", path, f"the team has no tool or agent “{name}”.{suggestion(name, known)}"
    for name in case.tools:
        if (agent := spec.agents_by_name.get(name)) and not agent.is_remote and name not in tools:
            yield (
                "unused_stand_in",
                ("tools", name),
                f"{name} runs all the same: it is no tool or remote member.",
            )
