"""Running a recorded session again, as a regression test of a team."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents_app.engine.log.events import Entry
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.replayer import AskModel, LiveReplayer, OfflineReplayer
from agents_app.engine.team.resolved import Team
from agents_app.engine.verification import facts
from agents_app.engine.verification.facts import Fact
from agents_app.engine.verification.prompts import PromptChange, changed_skills

__all__ = ["Divergence", "PromptChange", "Verdict", "verify"]


@dataclass(frozen=True)
class Divergence:
    """The first thing that only the recording did, and the first that only the new run did."""

    recorded: Fact | None
    instead: Fact | None


@dataclass(frozen=True)
class Verdict:
    divergence: Divergence | None
    changed_prompts: list[PromptChange]


def verify(recording: Recording, team: Team, ask_model: AskModel | None = None) -> Verdict:
    """No tool runs. Models answer as recorded, or through `ask_model`."""
    rehearsal = LiveReplayer(recording, team, ask_model) if ask_model else OfflineReplayer(recording, team)
    rehearsal.run()
    divergence = _compare(recording.entries, rehearsal.log, same_words=ask_model is None)
    return Verdict(
        divergence, [*rehearsal.changed_prompts, *changed_skills(recording.entries, rehearsal.log)]
    )


def _compare(recorded: Sequence[Entry], rerun: Sequence[Entry], same_words: bool) -> Divergence | None:
    before, now = (facts.of(log, same_words) for log in (recorded, rerun))
    if not same_words:  # How far a real model gets before a Stop is chance.
        stopped = {fact.turn for fact in before if fact.text == facts.STOPPED}
        before, now = ([fact for fact in side if fact.turn not in stopped] for side in (before, now))
    missing, extra = facts.first_unmatched(before, now), facts.first_unmatched(now, before)
    return Divergence(missing, extra) if missing or extra else None
