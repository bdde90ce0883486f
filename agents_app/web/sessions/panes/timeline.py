"""The timeline: the rows of the events in the window, nested in a card for each delegate and step."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils.safestring import SafeString

from agents_app.engine.log import events
from agents_app.engine.log.state import Frame
from agents_app.engine.text import from_json
from agents_app.runtime.accounts import identity
from agents_app.web.figures import preview
from agents_app.web.sessions.event_rows.base import MAX_TEXT_LENGTH, Level, Row, Tone, rows_for
from agents_app.web.sessions.panes.tree import summarise_frame
from agents_app.web.sessions.rendering import WINDOW, PageContext, join_html, render_part


@dataclass(frozen=True)
class PlacedRow:
    """A `Row` as its template needs it: shortened, and with the details that depend on the page."""

    id: str
    seq: int
    text: str
    agent: str  # empty where the text or the surrounding card names the agent
    hue: str
    kind: str = "note"
    tone: Tone = ""
    detail: str = ""
    is_sentence: bool = False
    by: str = ""
    is_selected: bool = False
    provenance: str = ""  # in a fork: "reused" or "edited"
    guard_label: str = ""  # how a guard kept the text from models
    full_length: int = 0  # of the text, if it was shortened
    since: datetime | None = None  # when a reply that is still streaming began

    @property
    def fields(self) -> list[tuple[str, str]]:
        """The names and values of a reply that is a JSON object. The inspector shows it as it was written."""
        try:
            value = from_json(self.text) if self.text.startswith("{") else {}
        except ValueError:
            return []
        room = len(self.text) * 2  # enough never to cut a value
        return [(key, item if isinstance(item, str) else preview(item, room)) for key, item in value.items()]


@dataclass(eq=False)
class Card:
    """The rows of one delegate or step, and the cards of those that it called."""

    frame: Frame | None  # None for the timeline itself
    items: list["PlacedRow | CardGroup"] = field(default_factory=list)


@dataclass(eq=False)
class CardGroup:
    """Cards that ran at the same time, and so are shown side by side."""

    cards: list[Card] = field(default_factory=list)


def filters_context(page: PageContext) -> dict[str, Any]:
    return {"levels": list(Level)}


def timeline_context(page: PageContext) -> dict[str, Any]:
    window = page.window
    return {
        "items": _render_card(page, Layout(page).build()),
        "earlier": window.start - 1,
        "earlier_start": max(1, window.start - WINDOW),
        "later": page.trace.seq - window[-1],
    }


class Layout:
    """Sorts the window's rows into nested cards, leaving out those that the page's filters hide."""

    def __init__(self, page: PageContext) -> None:
        self.page = page
        self._root = Card(None)
        self._cards: dict[int, Card] = {}  # by frame
        self._groups: dict[Hashable, CardGroup] = {}
        self._row_counts = Counter[int]()  # by seq
        self._guard_labels = _guard_labels(page)
        forks = page.latest.state.forks
        self._fork_seq = max(forks, default=0)
        self._owned_since = max((seq for seq, fork in forks.items() if fork.new_owner and fork.by), default=0)
        self._edited_seq = forks[self._fork_seq].at if forks and forks[self._fork_seq].edited else None

    def build(self) -> Card:
        page, trace = self.page, self.page.trace
        for seq in page.window:
            event = trace.entry(seq).event
            frame_id = event.frame if isinstance(event, events.FrameEvent) else None
            if isinstance(event, events.FrameStarted) and page.params.agent in ("", event.agent):
                self._card_of(page.state.frames[event.frame])
            for row in rows_for(event, seq, trace):
                self._add(row, row.seq or seq, frame_id)
        if page.window[-1] == trace.seq:
            label = "queued" if page.state.in_turn else ""
            for prompt in page.state.queue:
                row = Row(prompt.text, Level.CONVERSATION, "message", detail=label, by=prompt.by)
                self._add(row, prompt.seq, None)
        return self._root

    def _add(self, row: Row, seq: int, event_frame_id: int | None) -> None:
        page = self.page
        card_frame_id = event_frame_id if row.frame is None else row.frame
        frame = page.state.frames.get(card_frame_id or event_frame_id or 0)
        agent = frame.agent if frame else ""
        self._row_counts[seq] += 1  # before filtering, so that a row keeps its id when the filters change
        if row.level > page.params.level or (agent and page.params.agent not in ("", agent)):
            return
        card = self._card_of(frame if card_frame_id else self._interrupted_frame(seq))
        is_in_own_card = card.frame is frame and row.kind != "note"
        user = "" if row.by is None else row.by or self._unnamed_user(seq)
        text = f"{user or 'You'} {row.text}" if row.by is not None and row.is_sentence else row.text
        card.items.append(
            PlacedRow(
                id=f"row-{seq}-{'stream' if row.kind == 'stream' else self._row_counts[seq]}",
                seq=seq,
                text=text[:MAX_TEXT_LENGTH],
                agent="" if row.is_sentence or is_in_own_card else agent,
                hue=page.hue(agent),
                kind=row.kind,
                tone=row.tone,
                detail=row.detail[:MAX_TEXT_LENGTH],
                is_sentence=row.is_sentence,
                by=user,
                is_selected=page.is_selected(seq),
                provenance=self._provenance(row, seq),
                guard_label=self._guard_labels.get(seq, "") if row.kind in ("message", "reply") else "",
                full_length=len(text) if len(text) > MAX_TEXT_LENGTH else 0,
                since=page.trace.entry(seq).time if row.kind == "stream" and page.is_running else None,
            )
        )

    def _interrupted_frame(self, seq: int) -> Frame | None:
        """The innermost frame whose work continues after a fork, a retry or an error at `seq`.

        The event's row goes in that frame's card. Below the card, it would seem to come after that work.
        """
        trace = self.page.trace
        event = trace.entry(seq).event
        is_interruption = isinstance(event, events.Forked | events.RetryRequested) or event.is_error
        if self.page.params.agent or not is_interruption:
            return None
        open_frames = {span.frame for span in trace.agent_spans.values() if span.overlaps(seq, seq)}
        frame = min(open_frames, key=lambda each: each.id, default=None)
        while frame and len(inner := open_frames.intersection(frame.children)) == 1:
            (frame,) = inner
        return frame

    def _unnamed_user(self, seq: int) -> str:
        """Who caused an event that was logged in local mode, without a name.

        That is the session's owner, unless they took the session over by forking it later.
        """
        return "Someone" if seq < self._owned_since else identity.name_of(self.page.session.owner)

    def _provenance(self, row: Row, seq: int) -> str:
        span = self.page.trace.spans.get(seq)
        if row.kind == "call" and span and span.end:
            seq = span.end
        if seq == self._edited_seq and row.kind in ("message", "reply", "call"):
            return "edited"
        return "reused" if seq < self._fork_seq and row.kind in ("reply", "call") else ""

    def _card_of(self, frame: Frame | None) -> Card:
        """The card for a frame's rows, made on first use. An agent that takes over stays in the same card."""
        while frame and frame.via in ("message", "transfer"):
            frame = frame.parent
        if frame is None or self.page.params.level == Level.CONVERSATION:
            return self._root
        if frame.id not in self._cards:
            key = _group_key(self.page, frame)
            if key not in self._groups:
                self._groups[key] = CardGroup()
                self._card_of(frame.parent).items.append(self._groups[key])
            self._cards[frame.id] = Card(frame)
            self._groups[key].cards.append(self._cards[frame.id])
        return self._cards[frame.id]


def _guard_labels(page: PageContext) -> dict[int, str]:
    """By seq, a label for each text that a guard hid from a model. The timeline still shows the original."""
    hidden_from = defaultdict(list)
    for agent, seq in page.state.redacted:
        hidden_from[seq].append(agent)
    labels = {seq: f"redacted for {', '.join(sorted(agents))}" for seq, agents in hidden_from.items()}
    for event in (page.trace.entry(seq).event for seq in page.window):
        if isinstance(event, events.StepBlocked) and event.prompt:
            labels[event.prompt] = "blocked"
    return labels


def _group_key(page: PageContext, frame: Frame) -> Hashable:
    """A key that is equal for frames that start together."""
    if frame.parent and frame.parent.kind == "parallel":
        return frame.parent
    if frame.call and frame.mode == "single_turn":
        return page.trace.calls[frame.call.id][0]
    return frame.id


def _render_card(page: PageContext, card: Card) -> SafeString:
    return join_html(
        render_part("row", row=item) if isinstance(item, PlacedRow) else join_html(_render_group(page, item))
        for item in card.items
    )


def _render_group(page: PageContext, group: CardGroup) -> Iterator[SafeString]:
    frames = [card.frame for card in group.cards if card.frame]
    is_alone = len(frames) == 1
    cards = join_html(
        render_part(
            "card", frame=summarise_frame(page, frame), is_alone=is_alone, items=_render_card(page, card)
        )
        for frame, card in zip(frames, group.cards, strict=True)
    )
    caller = frames[0].parent
    if caller and not is_alone and caller.kind == "llm":
        seq, key = page.trace.agent_spans[frames[0].id].start, _group_key(page, frames[0])
        # Counted among the caller's children, since the window or a filter may leave some cards out.
        text = f"asked {sum(_group_key(page, each) == key for each in caller.children)} agents at once"
        yield render_part(
            "row", row=PlacedRow(f"group-{seq}", seq, text, caller.agent, page.hue(caller.agent))
        )
    yield cards if is_alone else render_part("card_group", cards=cards)
