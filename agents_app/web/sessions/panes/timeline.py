"""The timeline: the rows of the events in the window, nested in a card for each delegate and step."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agents_app.engine import transcript
from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.state import Frame, TranscriptMessage
from agents_app.engine.skills.citations import Sources
from agents_app.runtime.accounts import identity
from agents_app.web.figures import duration
from agents_app.web.sessions.event_rows.base import (
    MAX_TEXT_LENGTH,
    NORMAL,
    Level,
    Row,
    Tone,
    rows_for,
    sender_name,
    sentence,
)
from agents_app.web.sessions.panes.inspector import event_name, structured
from agents_app.web.sessions.panes.tree import summarise_frame
from agents_app.web.sessions.rendering import STRIDE, WINDOW, PageContext, join_html, render_part
from agents_app.web.widgets.citations import Cited
from agents_app.web.widgets.files import Chip
from agents_app.web.widgets.values import value_of_reply


class AnswerRatings(NamedTuple):
    """What readers think of one answer."""

    session_id: UUID
    own: str  # "up" or "down" if the reader has rated it
    ratings: tuple[
        tuple[str, bool, str], ...
    ]  # for each one worth listing: by whom, whether up, and the note


class PlacedRow(NamedTuple):
    """A `Row` as its template needs it: shortened, and with the details that depend on the page."""

    id: str
    seq: int
    text: str
    agent: str  # empty where the text or the surrounding card names the agent
    hue: str
    time: datetime
    kind: str = "note"
    tone: Tone = ""
    detail: str = ""
    is_sentence: bool = False
    by: str = ""
    is_selected: bool = False
    provenance: str = ""  # in a fork: "reused" or "edited"
    guard_label: str = ""  # how a guard kept the text from models
    problem: str = ""  # the kinds of problem that the row stands for
    full_length: int = 0  # of the text, if it was shortened
    is_timed: bool = False  # a reply is still streaming, and its clock runs
    took: str = ""  # a tool's time
    opened: str = ""  # the HTML of an open call's arguments and result
    ratings: AnswerRatings | None = None  # for an answer that can be rated
    files: tuple[Chip, ...] = ()
    cited: Cited | None = None

    @property
    def value(self) -> Any:
        """The object or list that a reply consists of, or None. The inspector has it as it was written."""
        return value_of_reply(self.text)


@dataclass(eq=False)
class Candidate:
    """A row of the window, before the page's filters have decided whether it is shown."""

    row: Row
    seq: int  # the event that a click selects
    frame_id: int | None  # that of the event which gave the row
    stands_for: tuple[int | None, ...]  # that event, and for a tool's run also its result
    problem: str = ""
    is_revealed: bool = False  # the row is shown whatever the filters say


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
        "stride": STRIDE,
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
        self._sources = Sources(page.state)
        self._ratings = defaultdict(list)  # by seq
        for rating in sorted(page.session.ratings.all(), key=lambda rating: rating.pk):
            self._ratings[rating.seq].append(rating)
        forks = page.latest.state.forks
        self._fork_seq = max(forks, default=0)
        self._owned_since = max((seq for seq, fork in forks.items() if fork.new_owner and fork.by), default=0)
        self._edited_seq = forks[self._fork_seq].at if forks and forks[self._fork_seq].edited else None

    def build(self) -> Card:
        page, trace = self.page, self.page.trace
        by_seq = {seq: self._candidates(seq) for seq in page.window}
        if page.window[-1] == trace.seq:
            label = "waits for the decision" if page.state.pending else "queued" if page.state.in_turn else ""
            for prompt in page.state.queue:
                row = Row(
                    prompt.text, Level.CONVERSATION, "message", detail=label, by=sender_name(prompt, trace)
                )
                by_seq[trace.seq].append(Candidate(row, prompt.seq, None, ()))
        self._mark_problems(by_seq)
        self._reveal_selection(by_seq)
        for seq, candidates in by_seq.items():
            event = trace.entry(seq).event
            if isinstance(event, events.FrameStarted) and page.params.agent in ("", event.agent):
                self._card_of(page.state.frames[event.frame])
            for candidate in candidates:
                self._add(candidate)
        return self._root

    def _candidates(self, seq: int, *rows: Row) -> list[Candidate]:
        """The event's own rows, or else `rows` on its behalf."""
        trace = self.page.trace
        event, span = trace.entry(seq).event, trace.spans.get(seq)
        frame_id = event.frame if isinstance(event, events.FrameEvent) else None
        result = span.end if span and trace.has_result(span) else None
        return [
            Candidate(row, row.seq or seq, frame_id, (seq, result) if row.kind == "call" else (seq,))
            for row in rows or rows_for(event, seq, trace)
        ]

    def _mark_problems(self, by_seq: dict[int, list[Candidate]]) -> None:
        """Label the row that best stands for each problem, and show it at the usual level of detail."""
        for problem in self.page.problems:
            if problem.seq not in by_seq:
                continue
            span = self.page.trace.ended_by.get(problem.seq)
            nearby = [*(by_seq.get(span.start, []) if span else []), *by_seq[problem.seq]]
            rows = [each for each in nearby if problem.seq in each.stands_for]
            if not rows:
                rows = self._candidates(problem.seq, sentence(problem.summary, NORMAL, "bad", problem.detail))
                by_seq[problem.seq] += rows
            if problem.kind == "rated_down":
                best = max(rows, key=lambda each: each.row.kind == "reply")
            else:
                best = max(rows, key=lambda each: (each.row.tone == "bad", each.row.tone == "wait"))
            best.row = best.row._replace(level=min(best.row.level, NORMAL))
            best.problem = ", ".join(dict.fromkeys(filter(None, [best.problem, problem.label])))

    def _reveal_selection(self, by_seq: dict[int, list[Candidate]]) -> None:
        """Make sure that the selected event is on the page, even if the filters hide it or it has no row."""
        page, seq = self.page, self.page.selected
        if seq is None or seq not in by_seq:
            return
        event, frame = page.trace.entry(seq).event, page.selected_frame
        shows_cards = page.params.level > Level.CONVERSATION and page.params.agent in (
            "",
            frame and frame.agent,
        )
        if shows_cards and isinstance(event, events.FrameStarted) and event.via in ("call", "step"):
            return  # Its card is marked.
        selected = [each for rows in by_seq.values() for each in rows if page.is_selected(each.seq)]
        if any(map(self._passes_filters, selected)):
            return
        if not selected:
            name = event_name(event)
            selected = self._candidates(seq, Row(name) if frame else sentence(f"{name.capitalize()}."))
            by_seq[seq] += selected
        for candidate in selected:
            candidate.is_revealed = True

    def _frame_of(self, candidate: Candidate) -> Frame | None:
        return self.page.state.frames.get(candidate.row.frame or candidate.frame_id or 0)

    def _passes_filters(self, candidate: Candidate) -> bool:
        params, frame = self.page.params, self._frame_of(candidate)
        return candidate.row.level <= params.level and (frame is None or params.agent in ("", frame.agent))

    def _add(self, candidate: Candidate) -> None:
        page, row, seq = self.page, candidate.row, candidate.seq
        self._row_counts[seq] += 1  # before filtering, so that a row keeps its id when the filters change
        if not (candidate.is_revealed or self._passes_filters(candidate)):
            return
        frame = self._frame_of(candidate)
        agent = frame.agent if frame else ""
        card = self._card_of(frame if frame and row.frame != 0 else self._interrupted_frame(seq))
        is_in_own_card = card.frame is frame and row.kind != "note"
        user = "" if row.by is None else row.by or self._unnamed_user(seq)
        text = f"{user or 'You'} {row.text}" if row.by is not None and row.is_sentence else row.text
        span = page.trace.spans.get(seq) if row.kind == "call" else None
        card.items.append(
            PlacedRow(
                id=f"row-{seq}-{'stream' if row.kind == 'stream' else self._row_counts[seq]}",
                seq=seq,
                text=text[:MAX_TEXT_LENGTH],
                agent="" if row.is_sentence or is_in_own_card else agent,
                hue=page.hue(agent),
                time=page.trace.entry(seq).time,
                kind=row.kind,
                tone=row.tone,
                detail=row.detail[:MAX_TEXT_LENGTH],
                is_sentence=row.is_sentence,
                by=user,
                is_selected=page.is_selected(seq),
                provenance=self._provenance(row, seq),
                guard_label=self._guard_labels.get(seq, "") if row.kind in ("message", "reply") else "",
                problem=candidate.problem,
                full_length=len(text) if len(text) > MAX_TEXT_LENGTH else 0,
                is_timed=row.kind == "stream" and page.is_running,
                took=duration(page.trace.seconds(span)) if span and page.trace.has_result(span) else "",
                opened=_render_open_call(page, row, seq)
                if row.call and seq in page.params.open_calls
                else "",
                ratings=self._ratings_of(seq) if row.kind == "reply" else None,
                files=page.chips(self._files_of(row, seq)),
                cited=self._cited(text, seq) if row.kind == "reply" else None,
            )
        )

    def _message_at(self, seq: int) -> TranscriptMessage | None:
        message = next(transcript.messages(self.page.state, seq - 1, with_internal=True), None)
        return message if message and message.seq == seq else None

    def _files_of(self, row: Row, seq: int) -> tuple[File, ...]:
        event = self.page.trace.entry(seq).event
        if isinstance(event, events.MessageDelivered):
            seq = event.message
        message = self._message_at(seq) if row.kind in ("message", "reply") else None
        return (message and message.files) or row.files

    def _cited(self, text: str, seq: int) -> Cited | None:
        sources = self._sources.cited_in(text, seq)
        return Cited("sessions:citation", self.page.session.pk, sources) if sources else None

    def _ratings_of(self, seq: int) -> AnswerRatings | None:
        """None unless the event is an answer to the user. Try it leaves ratings to the full page."""
        page = self.page
        if page.params.is_embedded or not self._message_at(seq):
            return None
        ratings, rater = self._ratings.get(seq, []), page.params.rater
        own = next(("up" if each.is_up else "down" for each in ratings if each.by == rater), "")
        listed = (each for each in ratings if each.note or each.by != rater)
        return AnswerRatings(page.session.pk, own, tuple((each.by, each.is_up, each.note) for each in listed))

    def _interrupted_frame(self, seq: int) -> Frame | None:
        """The innermost frame whose work continues after a pause, a fork, a retry or an error at `seq`.

        The event's row goes in that frame's card. Below the card, it would seem to come after that work.
        """
        trace = self.page.trace
        event = trace.entry(seq).event
        is_interruption = (
            isinstance(event, events.TurnPaused | events.Forked | events.RetryRequested) or event.is_error
        )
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


def _render_open_call(page: PageContext, row: Row, seq: int) -> SafeString:
    """A call's arguments and result. Those of a run are the ones that the tool really got and gave."""
    trace, (_, call) = page.trace, page.trace.calls[row.call]
    event, span = trace.entry(seq).event, trace.spans.get(seq)
    if isinstance(event, events.ToolStarted):
        arguments: Any = event.arguments
    else:
        arguments = call.logged.arguments if isinstance(call.parsed, ValueError) else call.arguments
    finished = trace.outcome(span) if span else event
    context = {"arguments": arguments}
    if isinstance(finished, events.CallFinished):
        value = structured(finished.result) if isinstance(finished.result, str) else None
        context |= {"finished": finished, "result": finished.result if value is None else value}
    return render_to_string("sessions/parts/open_call.html", context)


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
        row = PlacedRow(f"group-{seq}", seq, text, caller.agent, page.hue(caller.agent), frames[0].started)
        yield render_part("row", row=row)
    yield cards if is_alone else render_part("card_group", cards=cards)
