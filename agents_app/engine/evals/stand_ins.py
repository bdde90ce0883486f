"""The rule that an eval causes no side effect: what a call gets in place of running, and what may run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from agents_app.engine import binding, loop
from agents_app.engine.effects import RemoteReply, RemoteRequest, ToolRequest, ToolResult
from agents_app.engine.evals.cases import Case, RecordedCall, StandIn
from agents_app.engine.files.references import NewFile
from agents_app.engine.log import events
from agents_app.engine.log.content import Round
from agents_app.engine.log.state import InFlight, State
from agents_app.engine.skills.tools import reads_documents
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import RUN_SCRIPT, FixedTool
from agents_app.engine.text import as_text, canonical, shorten, to_json

Key = tuple[str, str]  # a name, and the arguments as canonical JSON


@dataclass(frozen=True)
class Withheld:
    """A call was not made, because it could have side effects. That ends the turn."""

    reason: str

    def events(self, team: Team, state: State, work: InFlight) -> Iterator[events.Event]:
        is_tool = isinstance(work.event, events.ToolStarted)
        outcome = ToolResult(error=self.reason) if is_tool else RemoteReply(error=self.reason)
        yield loop.outcome_event(team, state, work, outcome)
        yield from loop.end_turn(state, events.TurnAborted(reason=self.reason))


def may_run(team: Team, name: str) -> bool:
    """Whether an eval runs this tool for real. Anything that is not known to be harmless does not run."""
    if team.lacks_sandbox(name):  # The sandbox has no network, and keeps nothing.
        return False
    if name in team.tools:
        return team.tools[name].runs_in_evals
    return name == RUN_SCRIPT or reads_documents(name, team.tools)


def with_side_effects(team: Team) -> tuple[str, ...]:
    """The tools and remote members that an eval never runs."""
    tools = (name for name in (*team.tools, RUN_SCRIPT) if not may_run(team, name))
    return (*tools, *(agent.name for agent in team.spec.agents if agent.is_remote))


class StandIns:
    """Answers the calls of an isolated session. Without a case, only harmless tools have an answer."""

    def __init__(
        self, case: Case | None, team: Team, state: State, contents: Mapping[str, bytes] | None = None
    ) -> None:
        """`state` tells which recorded results earlier turns have used. `contents` are bytes by hash."""
        self._team, self._contents = team, contents or {}
        self._stand_ins = case.tools if case else {}
        self._recorded: defaultdict[Key, list[RecordedCall]] = defaultdict(list)
        for call in case.recorded if case else ():
            self._recorded[call.tool, _signature(team, call.tool, call.arguments)].append(call)
        self._used = Counter(_earlier_calls(team, state) if self._recorded else ())

    def answer(self, request: ToolRequest | RemoteRequest) -> ToolResult | RemoteReply | Withheld | None:
        """The call's outcome, or None if it is to run for real."""
        if isinstance(request, RemoteRequest):
            # A model words each request anew, so a remote member's replies are matched by their order alone.
            if (found := self._find(request.agent, canonical({}))) is None:
                return Withheld(
                    f"{request.agent} was not called: it is a remote member, so it may have side effects. "
                    "Give it a stand-in in the case."
                )
            asks = isinstance(found, RecordedCall) and found.asks
            return RemoteReply(
                "" if found.result is None else as_text(found.result),
                asks,
                found.error,
                new_files=self._files(found),
            )
        if found := self._find(request.tool, _signature(self._team, request.tool, request.arguments)):
            return ToolResult(found.result, found.error, found.state, self._files(found))
        # A guard can ask about one call of a tool that only reads. The case approved it, but no person did.
        is_held = request.needed_approval and not isinstance(self._team.tools.get(request.tool), FixedTool)
        return None if may_run(self._team, request.tool) and not is_held else Withheld(self._why_not(request))

    def _find(self, name: str, arguments: str) -> StandIn | None:
        """The case's stand-in, or else the next recorded result. The last of those is given again."""
        if name in self._stand_ins:
            return self._stand_ins[name]
        if not (recorded := self._recorded.get(key := (name, arguments))):
            return None
        self._used[key] += 1
        return recorded[min(self._used[key], len(recorded)) - 1]

    def _files(self, result: StandIn) -> tuple[NewFile, ...]:
        return tuple(
            NewFile(
                file.name,
                self._contents[file.hash] if file.hash else file.content or b"",
                "fetched" if file.fetched else "written",
            )
            for file in result.files
        )

    def _why_not(self, request: ToolRequest) -> str:
        tool = self._team.tools.get(request.tool)
        if tool is None or tool.require_confirmation or request.needed_approval:
            why, advice = "it needs approval", "Give it a stand-in in the case."
        else:
            why = "it may have side effects"
            advice = "Give it a stand-in in the case or, if it changes nothing, mark it read_only."
        if other := next((given for name, given in self._recorded if name == request.tool), None):
            now = shorten(to_json(request.arguments), 200)
            why += f", and the case has a result for {shorten(other, 200)} but none for {now}"
        return f"{request.tool} was not run: {why}. {advice}"


def _signature(team: Team, tool: str, arguments: dict[str, Any]) -> str:
    return canonical(binding.comparable(team.tools.get(tool), arguments))


def _earlier_calls(team: Team, state: State) -> Iterator[Key]:
    for thread in {frame.thread for frame in state.frames.values()}:
        for item in thread.items:
            for call in item.calls if isinstance(item, Round) else ():
                if call.finished and isinstance(call.started_with, dict):
                    yield call.name, _signature(team, call.name, call.started_with)
    remote = {agent.name for agent in team.spec.agents if agent.is_remote}
    for frame in state.frames.values():
        if frame.agent in remote:
            yield from [(frame.agent, canonical({}))] * (frame.steps + (frame.ending == "failed"))
