"""A draft's undo history.

Each step holds a snapshot of the draft on the other side of its edit: before it or, once it is undone, after
it. Undo and redo are therefore the same swap.
"""

from dataclasses import dataclass

from agents_app.engine.text import to_json
from agents_app.models import Agent, DraftStep, RemoteKey, Team
from agents_app.runtime.teams.documents import Document, same

MAX_STEPS = 200
MAX_SIZE = 20_000_000  # characters, over all of a team's snapshots


@dataclass(frozen=True)
class Snapshot:
    """All that a user can change in a draft."""

    document: Document
    source: str
    unapplied: Document
    rows: list[Document]  # for each agent of the document: its row's id, `shelved` and `unapplied`

    @property
    def addresses(self) -> set[str]:
        return {agent["url"] for agent in self.document["agents"] if "url" in agent}


def to_undo(team: Team) -> DraftStep | None:
    return team.steps.filter(is_undone=False).defer("snapshot").last()


def to_redo(team: Team) -> DraftStep | None:
    return team.steps.filter(is_undone=True).defer("snapshot").first()


def record(team: Team, before: Snapshot, after: Snapshot, label: str, merge_key: str) -> None:
    """Add an edit to the history. It joins the last step if that has the same `merge_key`."""
    if same(vars(before), vars(after)):
        return
    last, dropped = to_undo(team), list(team.steps.filter(is_undone=True))
    if not (merge_key and last and last.merge_key == merge_key):
        _keep(DraftStep(team=team, revision=team.revision, label=label[:200], merge_key=merge_key), before)
        dropped += _beyond_limits(team)
    elif same(last.snapshot, vars(after)):
        dropped.append(last)
    elif last.label != label:
        team.steps.filter(pk=last.pk).update(label=label[:200])
    _forget(team, dropped)
    RemoteKey.release(before.addresses - after.addresses)


def swap(step: DraftStep, current: Snapshot) -> Snapshot:
    """Mark a step as undone or redone, and return what the draft must become."""
    wanted = Snapshot(**step.snapshot)
    step.is_undone = not step.is_undone
    _keep(step, current)
    end_step(step.team)
    return wanted


def end_step(team: Team) -> None:
    """Make the next edit a step of its own, so that undo can return to the draft as it is now."""
    team.steps.exclude(merge_key="").update(merge_key="")


def clear(team: Team) -> None:
    _forget(team, list(team.steps.all()))


def _keep(step: DraftStep, snapshot: Snapshot) -> None:
    step.snapshot, step.size = vars(snapshot), len(to_json(vars(snapshot)))
    step.save()


def _beyond_limits(team: Team) -> list[DraftStep]:
    """The oldest steps that no longer fit. The newest always stays."""
    steps = team.steps.filter(is_undone=False)
    total = 0
    for count, (pk, size) in enumerate(steps.reverse().values_list("pk", "size")):
        total += size
        if count and (count >= MAX_STEPS or total > MAX_SIZE):
            return list(steps.filter(pk__lte=pk))
    return []


def _forget(team: Team, steps: list[DraftStep]) -> None:
    """Delete steps, with the removed agents and the keys that only they could have brought back."""
    if not steps:
        return
    team.steps.filter(pk__in=[step.pk for step in steps]).delete()
    oldest = team.steps.values_list("revision", flat=True).first()
    removed = Agent.with_removed.filter(team=team).exclude(removed_at=None)
    (removed if oldest is None else removed.filter(removed_at__lt=oldest)).delete()
    RemoteKey.release({address for step in steps for address in Snapshot(**step.snapshot).addresses})
