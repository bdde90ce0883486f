"""The checks that a case makes on a turn. Each gives a reason that says what happened.

A new kind of check is a subclass of `Check`, named in the `AnyCheck` union at the end of this file.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import ConfigDict, Discriminator, Field, StringConstraints, Tag, field_validator

from agents_app.engine.evals.rouge import rouge_1
from agents_app.engine.evals.turns import MadeCall, ObservedTurn
from agents_app.engine.policy import patterns
from agents_app.engine.team import placeholders
from agents_app.engine.team.spec import Name, Spec
from agents_app.engine.text import as_text, counted, join_names, shorten, to_json

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200_000)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]

KINDS: dict[str, type["Check"]] = {}  # by the key that a file gives each


class Finding(NamedTuple):
    passed: bool | None  # None if the check could not be made
    reason: str
    score: float | None = None


class Check(Spec):
    """One expectation. Its first field names its kind, as `contains` does in `{contains: 30 days}`."""

    model_config = ConfigDict(serialize_by_alias=True)

    key: ClassVar[str]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if cls.model_fields:
            cls.key = next(iter(cls.model_fields))
            KINDS[cls.key] = cls

    @property
    def title(self) -> str:
        """What is expected, in a few words, such as: Contains “30 days”."""
        raise NotImplementedError

    @property
    def names(self) -> list[str]:
        """The tools and agents that the check speaks of."""
        return []

    def evaluate(self, turn: ObservedTurn) -> Finding | None:
        """None if it takes a judge to say."""
        raise NotImplementedError


# The answer


class Contains(Check):
    contains: Text

    @property
    def title(self) -> str:
        return f"Contains {quoted(self.contains)}"

    def evaluate(self, turn: ObservedTurn) -> Finding:
        if _folded(self.contains) in _folded(turn.answer):
            return Finding(True, f"The answer contains {quoted(self.contains)}.")
        return Finding(False, f"The answer does not contain {quoted(self.contains)}. {_instead(turn)}")


class NotContains(Check):
    not_contains: Text

    @property
    def title(self) -> str:
        return f"Does not contain {quoted(self.not_contains)}"

    def evaluate(self, turn: ObservedTurn) -> Finding:
        if _folded(self.not_contains) in _folded(turn.answer):
            return Finding(False, f"The answer contains {quoted(self.not_contains)}. {_instead(turn)}")
        return Finding(True, f"The answer does not contain {quoted(self.not_contains)}.")


class Equals(Check):
    equals: Any
    """Text, or the value of an answer that is JSON."""

    @property
    def title(self) -> str:
        return f"Equals {quoted(self.equals)}"

    def evaluate(self, turn: ObservedTurn) -> Finding:
        is_same_text = _folded(as_text(self.equals)) == _folded(turn.answer)
        if is_same_text or _is_same(self.equals, placeholders.structured(turn.answer)):
            return Finding(True, f"The answer is {quoted(self.equals)}.")
        return Finding(False, f"The answer is not {quoted(self.equals)}. {_instead(turn)}")


class Matches(Check):
    matches: Annotated[str, StringConstraints(min_length=1, max_length=2000)]
    """A regular expression in RE2 syntax, searched for anywhere in the answer."""

    @field_validator("matches")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        if error := patterns.check_pattern(pattern):
            raise ValueError(error)
        return pattern

    @property
    def title(self) -> str:
        return f"Matches {quoted(self.matches)}"

    def evaluate(self, turn: ObservedTurn) -> Finding:
        if patterns.is_in_text(f"(?i){self.matches}", turn.answer.strip()):
            return Finding(True, f"The answer matches {quoted(self.matches)}.")
        return Finding(False, f"The answer does not match {quoted(self.matches)}. {_instead(turn)}")


class SimilarTo(Check):
    similar_to: Text
    at_least: Annotated[float, Field(ge=0, le=1)] = 0.8
    """The lowest ROUGE-1 score that passes."""
    averaged: bool = False
    """`at_least` applies to the mean over the case's turns, as in ADK."""

    @property
    def title(self) -> str:
        return f"Similar to {quoted(self.similar_to)}"

    def evaluate(self, turn: ObservedTurn) -> Finding:
        score = rouge_1(turn.answer, self.similar_to)
        reason = (
            f"The answer scores {score:.3f} against {quoted(self.similar_to)}, and needs {self.at_least:g}."
        )
        passed = score >= self.at_least
        return Finding(passed, reason if passed else f"{reason} {_instead(turn)}", score)


class JudgedCheck(Check):
    """A check that a model makes."""

    @property
    def criterion(self) -> str:
        """What the judge is to decide."""
        raise NotImplementedError

    @property
    def reference(self) -> str:
        """An answer that the judge is to compare with, if there is one."""
        return ""

    def evaluate(self, turn: ObservedTurn) -> Finding | None:
        return None


class Judge(JudgedCheck):
    judge: Text

    @property
    def title(self) -> str:
        return f"Judge: {shorten(self.judge, 80)}"

    @property
    def criterion(self) -> str:
        return self.judge


class AgreesWith(JudgedCheck):
    """The check of a case that was made from a session and given none: the answer that was given then."""

    agrees_with: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

    @property
    def title(self) -> str:
        return f"Agrees with {quoted(self.agrees_with)}"

    @property
    def criterion(self) -> str:
        return (
            "The answer agrees with the reference answer. It gives the same facts, figures and decisions, "
            "and contradicts none of them. Wording, order and length may differ."
        )

    @property
    def reference(self) -> str:
        return self.agrees_with

    def evaluate(self, turn: ObservedTurn) -> Finding | None:
        if _folded(turn.answer) == _folded(self.agrees_with):
            return Finding(True, "The answer is the same, word for word.")
        return None if turn.answer else Finding(False, _instead(turn))


# Calls and delegation


class Calls(Check):
    calls: Name
    arguments: Annotated[dict[str, Any], Field(alias="with")] = {}
    """A subset of the call's arguments."""

    @property
    def title(self) -> str:
        return f"Calls {_described(self.calls, self.arguments)}"

    @property
    def names(self) -> list[str]:
        return [self.calls]

    def evaluate(self, turn: ObservedTurn) -> Finding:
        if made := next(_matching(turn, self.calls, self.arguments), None):
            return Finding(True, f"{made.agent} called {_described(made.name, made.arguments)}.")
        same_tool = [call for call in turn.calls if call.name == self.calls]
        if others := [shorten(to_json(call.arguments), 200) for call in same_tool if not call.refusal]:
            wanted = shorten(to_json(self.arguments), 200)
            return Finding(False, f"{self.calls} was called with {join_names(others, 3)}, and not {wanted}.")
        if refusal := next((call.refusal for call in same_tool), None):
            return Finding(False, f"The call to {self.calls} was refused: {shorten(refusal, 200)}")
        made_instead = _listed("The calls were", (call.name for call in turn.calls), "Nothing was called.")
        return Finding(False, f"{self.calls} was never called. {made_instead}")


class NeverCalls(Check):
    never_calls: Name
    arguments: Annotated[dict[str, Any], Field(alias="with")] = {}

    @property
    def title(self) -> str:
        return f"Never calls {_described(self.never_calls, self.arguments)}"

    @property
    def names(self) -> list[str]:
        return [self.never_calls]

    def evaluate(self, turn: ObservedTurn) -> Finding:
        if made := next(_matching(turn, self.never_calls, self.arguments), None):
            return Finding(False, f"{made.agent} called {_described(made.name, made.arguments)}.")
        return Finding(True, f"Nothing called {_described(self.never_calls, self.arguments)}.")


class DelegatesTo(Check):
    delegates_to: Name

    @property
    def title(self) -> str:
        return f"Delegates to {self.delegates_to}"

    @property
    def names(self) -> list[str]:
        return [self.delegates_to]

    def evaluate(self, turn: ObservedTurn) -> Finding:
        agents = [handover.agent for handover in turn.handovers]
        if self.delegates_to in agents:
            return Finding(True, f"{self.delegates_to} was given work.")
        instead = _listed("Work went to", agents, "Nothing was delegated.")
        return Finding(False, f"{self.delegates_to} was given no work. {instead}")


class Order(Check):
    order: Annotated[list[Name], Field(min_length=1, max_length=100)]
    """Tools and agents. Others may come between them."""

    @property
    def title(self) -> str:
        return f"In order: {join_names(self.order, 8)}"

    @property
    def names(self) -> list[str]:
        return self.order

    def evaluate(self, turn: ObservedTurn) -> Finding:
        steps = [(call.seq, call.name) for call in turn.calls if not call.refusal]
        steps += [(each.seq, each.agent) for each in turn.handovers if each.via != "call"]
        names = [name for _, name in sorted(steps, key=lambda step: step[0])]
        happened = f"The order was {join_names(names, 20)}." if names else "Nothing was called."
        remaining = iter(names)
        for position, name in enumerate(self.order):
            if name not in remaining:
                after = f" after {self.order[position - 1]}" if position else ""
                return Finding(False, f"{name} was not called{after}. {happened}")
        return Finding(True, happened)


class ExpectedCall(Spec):
    model_config = ConfigDict(serialize_by_alias=True)

    calls: Name
    arguments: Annotated[dict[str, Any], Field(alias="with")] = {}
    """All of the call's arguments."""


class Trajectory(Check):
    """ADK's tool trajectory, which scores 1 or 0. A transfer is a call, and so is a call that was refused."""

    trajectory: Annotated[list[ExpectedCall], Field(max_length=1000)]
    match: Literal["exact", "in_order", "any_order"] = "exact"
    """Unless it is `exact`, other calls may be made too."""
    ignore_arguments: bool = False
    at_least: Annotated[float, Field(ge=0, le=1)] = 1
    averaged: bool = False
    """`at_least` applies to the mean over the case's turns."""

    @property
    def title(self) -> str:
        names = join_names(self.names, 8)
        if not names:
            return "Calls nothing" if self.match == "exact" else "Any calls"
        lead = {"exact": "Calls exactly", "in_order": "Calls in order:", "any_order": "Calls in any order:"}
        return f"{lead[self.match]} {names}"

    @property
    def names(self) -> list[str]:
        return [call.calls for call in self.trajectory]

    def evaluate(self, turn: ObservedTurn) -> Finding:
        # ADK runs an agent that is called as a tool apart, and so never sees its calls.
        seen = [call for call in turn.calls if not call.is_in_agent_tool]
        made = [self._key(call.name, call.arguments) for call in seen]
        wanted = [self._key(call.calls, call.arguments) for call in self.trajectory]
        if self.match == "exact":
            is_match = made == wanted
        elif self.match == "in_order":
            remaining = iter(made)
            is_match = all(call in remaining for call in wanted)
        else:
            is_match = all(made.count(call) >= wanted.count(call) for call in wanted)
        reason = f"The calls were: {self._listed(made)}."
        if not is_match:
            reason += f" Expected: {self._listed(wanted)}."
        return Finding(is_match >= self.at_least, reason, float(is_match))

    def _key(self, name: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return name, {} if self.ignore_arguments else arguments

    @staticmethod
    def _listed(calls: list[tuple[str, dict[str, Any]]]) -> str:
        return join_names([_described(*call) for call in calls], 10) or "none"


def with_averages(findings: Sequence[tuple[Check, Finding]]) -> list[Finding]:
    """The findings of all a case's turns, where each `averaged` check passes or fails by its kind's mean."""
    averaged = {
        position: (check, finding.score)
        for position, (check, finding) in enumerate(findings)
        if isinstance(check, SimilarTo | Trajectory) and check.averaged and finding.score is not None
    }
    result = [finding for _, finding in findings]
    for position, (check, score) in averaged.items():
        scores = [each for other, each in averaged.values() if other.key == check.key]
        mean = sum(scores) / len(scores)
        reason = f"The mean of {counted(len(scores), 'turn')} is {mean:.3f}, and needs {check.at_least:g}."
        result[position] = Finding(mean >= check.at_least, f"{reason} {result[position].reason}", score)
    return result


# State and limits


class StateEquals(Check):
    state: Annotated[Text, StringConstraints(max_length=200)]
    """A state key, or a path into one."""
    equals: Any

    @property
    def title(self) -> str:
        return f"State {self.state} is {quoted(self.equals)}"

    def evaluate(self, turn: ObservedTurn) -> Finding:
        try:
            value = placeholders.look_up(self.state, turn.values)
        except placeholders.MissingKey:
            if key := placeholders.key_of(self.state, turn.values):
                return Finding(False, f"{self.state} is not set. {key} is {quoted(turn.values[key])}.")
            instead = _listed("The state has", turn.values, "The state is empty.")
            return Finding(False, f"{self.state} is not set. {instead}")
        if _is_same(self.equals, value) or _is_same(self.equals, placeholders.structured(value)):
            return Finding(True, f"{self.state} is {quoted(value)}.")
        return Finding(False, f"{self.state} is {quoted(value)}, and not {quoted(self.equals)}.")


class MaxModelCalls(Check):
    max_model_calls: Annotated[int, Field(ge=0)]

    @property
    def title(self) -> str:
        return f"At most {counted(self.max_model_calls, 'model call')}"

    def evaluate(self, turn: ObservedTurn) -> Finding:
        made, most = turn.usage.model_calls, self.max_model_calls
        return Finding(made <= most, f"It made {counted(made, 'model call')}, and may make {most:,}.")


class MaxCost(Check):
    max_cost: Amount
    """US dollars."""

    @property
    def title(self) -> str:
        return f"Costs at most ${self.max_cost:g}"

    def evaluate(self, turn: ObservedTurn) -> Finding:
        usage = turn.usage
        if usage.model_calls and usage.cost is None and usage.known_cost <= self.max_cost:
            return Finding(None, "The cost is unknown. Give the model's connection its prices.")
        reason = f"It cost ${usage.known_cost:.4g}, and may cost ${self.max_cost:g}."
        return Finding(usage.known_cost <= self.max_cost, reason)


class MaxSeconds(Check):
    max_seconds: Amount

    @property
    def title(self) -> str:
        return f"Takes at most {self.max_seconds:g} s"

    def evaluate(self, turn: ObservedTurn) -> Finding:
        reason = f"It took {turn.seconds:.2f} s, and may take {self.max_seconds:g} s."
        return Finding(turn.seconds <= self.max_seconds, reason)


def kind_of(check: Any) -> str | None:
    """The key that gives a check's kind. `equals` is a kind only where no `state` is beside it."""
    if isinstance(check, Check):
        return check.key
    keys = [key for key in check if key in KINDS] if isinstance(check, dict) else []
    return StateEquals.key if StateEquals.key in keys else next(iter(keys), None)


AnyCheck = Annotated[
    Annotated[Contains, Tag(Contains.key)]
    | Annotated[NotContains, Tag(NotContains.key)]
    | Annotated[Equals, Tag(Equals.key)]
    | Annotated[Matches, Tag(Matches.key)]
    | Annotated[SimilarTo, Tag(SimilarTo.key)]
    | Annotated[Judge, Tag(Judge.key)]
    | Annotated[AgreesWith, Tag(AgreesWith.key)]
    | Annotated[Calls, Tag(Calls.key)]
    | Annotated[NeverCalls, Tag(NeverCalls.key)]
    | Annotated[DelegatesTo, Tag(DelegatesTo.key)]
    | Annotated[Order, Tag(Order.key)]
    | Annotated[Trajectory, Tag(Trajectory.key)]
    | Annotated[StateEquals, Tag(StateEquals.key)]
    | Annotated[MaxModelCalls, Tag(MaxModelCalls.key)]
    | Annotated[MaxCost, Tag(MaxCost.key)]
    | Annotated[MaxSeconds, Tag(MaxSeconds.key)],
    Discriminator(kind_of),
]


def quoted(value: Any, length: int = 80) -> str:
    return f"“{shorten(as_text(value), length)}”"


def _instead(turn: ObservedTurn) -> str:
    return f"It was {quoted(turn.answer, 300)}" if turn.answer else "The team gave no answer."


def _listed(lead: str, names: Iterable[str], if_none: str) -> str:
    distinct = list(dict.fromkeys(names))
    return f"{lead} {join_names(distinct, 10)}." if distinct else if_none


def _described(tool: str, arguments: dict[str, Any]) -> str:
    return f"{tool} with {shorten(to_json(arguments), 200)}" if arguments else tool


def _folded(text: str) -> str:
    """Text without letter case, and with one plain space wherever a model wrote any other."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _matching(turn: ObservedTurn, tool: str, arguments: dict[str, Any]) -> Iterator[MadeCall]:
    made = (call for call in turn.calls if call.name == tool and not call.refusal)
    return (call for call in made if _is_same(arguments, call.arguments, is_subset=True))


def _is_same(wanted: Any, found: Any, is_subset: bool = False) -> bool:
    """Equality as a file's author means it: 1042 is the same as "1042", but 1 is not the same as true."""
    match wanted, found:
        case dict(), dict():
            has_keys = wanted.keys() <= found.keys() if is_subset else wanted.keys() == found.keys()
            return has_keys and all(_is_same(item, found[key], is_subset) for key, item in wanted.items())
        case list(), list():
            pairs = zip(wanted, found, strict=False)
            return len(wanted) == len(found) and all(_is_same(a, b, is_subset) for a, b in pairs)
        case (str(), _) | (_, str()):
            return as_text(wanted).strip() == as_text(found).strip()
    return bool(wanted == found) and isinstance(wanted, bool) == isinstance(found, bool)
