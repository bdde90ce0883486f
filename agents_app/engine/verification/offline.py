"""A rehearsal in which models answer as recorded, and all work ends in the recorded order."""

from collections.abc import Hashable
from dataclasses import replace

from agents_app.engine import loop
from agents_app.engine.effects import ModelFailure
from agents_app.engine.log import events
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame, InFlight, Pending
from agents_app.engine.text import canonical
from agents_app.engine.verification import prompts
from agents_app.engine.verification.facts import place
from agents_app.engine.verification.rehearsal import Rehearsal

# Decisions that one run may make and the other not, because they depend on the model or on the release.
_UNPAIRED = (events.HistoryTrimmed, events.BudgetReached, events.SkillJobEnded)


class OfflineRehearsal(Rehearsal):
    def follow_work(self, event: Event) -> None:
        recorded = loop.finished_by(self.recorded, event)
        if recorded and isinstance(event, loop.Answer):
            item = self._counterpart(recorded.frame, recorded.event)
            self.compare_prompts(item, prompts.parts(self.recorded, recorded.event))
            self.report(item, loop.outcome_of(event))
        elif isinstance(event, events.RemoteProgressed):
            self._pass_on(event)
        elif isinstance(event, events.FrameEnded) and self._gave_up_on_model(event):
            # Failures that a retry or a fallback overcame say nothing of the team. This one shaped the turn.
            item = self._counterpart(self.recorded.frames[event.frame], None)
            self.report(item, ModelFailure("permanent", event.error or ""))
            self._take_step()
        elif isinstance(event, events.ToolStarted):
            if not self.decide():
                self.start_waiting_tool()
        elif not recorded and self._is_due(event):
            self._take_step()

    def key_of(self, pending: Pending) -> Hashable:
        return place(pending.frame), canonical(pending.arguments)

    def _counterpart(self, frame: Frame, started: Event | None) -> InFlight:
        wanted = _work_key(frame, started)
        return self.find(
            lambda: self.state.in_flight.values(), lambda w: _work_key(w.frame, w.event) == wanted
        )

    def _pass_on(self, event: events.RemoteProgressed) -> None:
        if event.uncancelled:  # It came after the work had ended, and changed nothing.
            return
        wanted = place(self.recorded.frames[event.frame])
        item = self.find(lambda: self.state.in_flight.values(), lambda w: place(w.frame) == wanted)
        self.record([replace(event, frame=item.frame.id)] if item.frame.id in self.state.remote_jobs else [])

    def _gave_up_on_model(self, event: events.FrameEnded) -> bool:
        return event.ending == "failed" and bool(self.recorded.frames[event.frame].failures)

    def _is_due(self, event: Event) -> bool:
        """One decision for each recorded one, so that the person's actions come at the same moments."""
        if isinstance(event, events.ModelCalled):
            return not self.recorded.frames[event.frame].failures
        if isinstance(event, events.TurnStarted) and self.state.in_turn:
            self.settle()
        return not isinstance(event, _UNPAIRED)

    def _take_step(self) -> None:
        while self.decide() and isinstance(self.log[-1].event, _UNPAIRED):
            pass


def _work_key(frame: Frame, started: Event | None) -> Hashable:
    if isinstance(started, events.ToolStarted):
        position = frame.calls.index(frame.find_call(started.call))
        return place(frame), position, started.tool, canonical(started.arguments)
    if isinstance(started, events.HookCalled):
        position = frame.calls.index(frame.find_call(started.call)) if started.call else -1
        return place(frame), position, started.hook, started.point
    if isinstance(started, events.RemoteCalled):
        return place(frame), frame.kind
    return place(frame)
