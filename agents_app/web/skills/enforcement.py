"""Describes, for the pages, what a skill's rules guarantee and which gaps they leave."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from django.utils.text import get_text_list

from agents_app.engine.skills import jobs
from agents_app.engine.skills.package import Phase, Rules


@dataclass(frozen=True)
class Gap:
    """Something that the rules do not ensure, and the control on the Rules tab that would."""

    text: str
    remedy: str
    control: str  # the id of the HTML element


@dataclass(frozen=True)
class Enforcement:
    """A skill's rules as they apply to one agent. The defaults describe a chat agent with unknown tools."""

    rules: Rules
    is_chat: bool = True
    arguments: Mapping[str, Collection[str]] = field(default_factory=dict)  # by tool, where they are known
    unlocked_by: Mapping[str, str] = field(default_factory=dict)  # by tool, another skill that unlocks it

    @property
    def labels(self) -> list[str]:
        """The kinds of rule that the skill has, in a word or two each."""
        rules, output = self.rules, self.rules.output
        kinds = {
            "preloaded": rules.preload,
            "strict": rules.strict,
            "search": rules.search,
            "phases": rules.phases,
            "checkpoint": any(phase.confirm for phase in rules.phases),
            "checked answer": output.template or output.checklist or output.answer_schema,
        }
        return [label for label, is_present in kinds.items() if is_present]

    @property
    def guarantees(self) -> list[str]:
        return [*self._loading_guarantees(), *self._phase_guarantees(), *self._output_guarantees()]

    @property
    def gaps(self) -> list[Gap]:
        found = [*self._loading_gaps()]
        for index in range(len(self.rules.phases)):
            found += self._phase_gaps(index)
        return found

    @property
    def _checks_answer(self) -> bool:
        return any(self._output_guarantees())

    def _loading_guarantees(self) -> Iterator[str]:
        if self.rules.preload:
            yield "It is loaded with the agent’s first call, and its rules hold for every job of that agent."
        if self.rules.search:
            yield "The agent can search its files. A citation is a link only if a search returned that page."
        if self.rules.strict and self.is_chat:
            start = "While it is at work" if self.rules.preload else "Once it has loaded the skill"
            yield f"{start}, a chat agent can only ask you questions, until it gives its final answer."

    def _phase_guarantees(self) -> Iterator[str]:
        phases = self.rules.phases
        if len(phases) > 1:
            yield "The phases can be completed only in their order."
        for index, phase in enumerate(phases):
            if index:
                earlier = {tool for each in phases[:index] for tool in each.tools}
                yield from (self._lock(tool, phase) for tool in phase.tools if tool not in earlier)
            if required := _required_fields(phase):
                yield f"“{phase.name}” cannot be completed without {_quoted(required)}."
            if phase.confirm:
                yield f"The result of “{phase.name}” waits for your approval."
                for tool in jobs.unlocked_by(phases, index):
                    if bound := [name for name in required if name in self.arguments.get(tool, required)]:
                        yield self._binding(tool, bound)

    def _lock(self, tool: str, phase: Phase) -> str:
        other_skill = self.unlocked_by.get(tool)
        unless = f", unless its skill {other_skill} unlocks it" if other_skill else ""
        return f"The agent cannot use {tool} before “{phase.name}”{unless}."

    def _binding(self, tool: str, bound: list[str]) -> str:
        text = (
            f"{tool} then gets the approved {_quoted(bound)}. "
            "Another value, or a second such call, needs your approval again."
        )
        return text if tool in self.arguments else f"{text} Arguments with other names are not bound."

    def _output_guarantees(self) -> Iterator[str]:
        output = self.rules.output
        demands = [
            output.template and f"have the headings of {output.template}",
            output.checklist and f"judge each item of {output.checklist}",
            "be JSON that fits its schema" if output.answer_schema else "",
        ]
        if any(demands):
            start = "The" if self.rules.preload else "Once the skill is loaded, the"
            yield f"{start} final answer must {_and_list(list(filter(None, demands)))}."

    def _loading_gaps(self) -> Iterator[Gap]:
        phases = self.rules.phases
        if not self.rules.preload and (phases or self._checks_answer):
            escaped = ["its phases"] * bool(phases) + ["the checks of its answer"] * self._checks_answer
            locks = " Locked tools stay locked." * any(phase.tools for phase in phases[1:])
            text = f"A model that never loads the skill escapes {_and_list(escaped)}.{locks}"
            yield Gap(text, "Preload it", "id_preload")
        if self.rules.strict or not self.is_chat:
            return
        if len(phases) > 1 or any(phase.collect or phase.confirm or phase.tools for phase in phases):
            text = "A chat agent can answer before the phases are complete, and so skip an interview."
            yield Gap(f"{text} Such an answer is not checked.", "Make it strict", "id_strict")
        elif self._checks_answer:
            text = "A chat agent cannot ask you first: its question would be checked as the answer."
            yield Gap(text, "Make it strict", "id_strict")

    def _phase_gaps(self, index: int) -> Iterator[Gap]:
        phases, prefix = self.rules.phases, f"id_phase{index}"
        phase = phases[index]
        if index == 0 and phase.tools:
            text = (
                f"“{phase.name}” is the first phase, so the agent can use {_and_list(phase.tools)} at once."
            )
            yield Gap(text, "Move the lock to a later phase", f"{prefix}-tools")
        if phase.collect and not any(each.confirm for each in phases[index:]):
            text = f"The answers of “{phase.name}” are checked for their form. A model could make them up."
            yield Gap(text, "Add a checkpoint", f"{prefix}-confirm")
        if not phase.confirm:
            return
        if not any(later.tools for later in phases[index + 1 :]):
            text = f"No tool waits for the checkpoint of “{phase.name}”."
            remedy = "Lock tools in a later phase"
            yield Gap(text, remedy, f"id_phase{index + 1}-tools" if phases[index + 1 :] else "add-phase")
        bound = {name for each in phases[: index + 1] if each.confirm for name in _required_fields(each)}
        for tool in jobs.unlocked_by(phases, index):
            if text := self._unbound(phase, tool, bound):
                yield Gap(text, "Name the arguments as required fields", f"{prefix}-fields")

    def _unbound(self, phase: Phase, tool: str, bound: set[str]) -> str:
        """What a model is still free to choose in a call to `tool`, once this checkpoint is approved."""
        checkpoint = f"The checkpoint of “{phase.name}”"
        known = self.arguments.get(tool)
        if known is not None and not known:
            return ""
        if not (bound if known is None else bound.intersection(known)):
            return f"{checkpoint} names no argument of {tool}, so the model may send it anything."
        candidates = (phase.collect or {}).get("properties", ()) if known is None else known
        if free := [name for name in candidates if name not in bound]:
            return (
                f"{checkpoint} does not require {_quoted(free)}, which the model may then choose for {tool}."
            )
        return ""


def _required_fields(phase: Phase) -> list[str]:
    return list((phase.collect or {}).get("required", ()))


def _and_list(words: list[str]) -> str:
    return get_text_list(words, "and")


def _quoted(names: list[str]) -> str:
    return _and_list([f"“{name}”" for name in names])
