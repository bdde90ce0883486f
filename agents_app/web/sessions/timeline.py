"""The window's events as lines, nested in a card for each delegate and step."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from django.utils.safestring import SafeString

from agents_app.engine.log.events import Forked, FrameEvent, FrameStarted, RetryRequested
from agents_app.engine.log.state import Frame
from agents_app.engine.trace.spans import is_error
from agents_app.runtime.accounts import identity
from agents_app.web.sessions import marks
from agents_app.web.sessions.activations import activation
from agents_app.web.sessions.drawing import draw, draw_part, joined
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.scene import WINDOW, Scene
from agents_app.web.sessions.viewpoint import Level
from agents_app.web.sessions.wording import describe

LONGEST_TEXT = 8_000


@dataclass(eq=False)
class Card:
    frame: Frame | None  # None for the timeline itself
    items: list["Line | Group"] = field(default_factory=list)


@dataclass(eq=False)
class Group:
    """Cards that ran at the same time, and so stand side by side."""

    cards: list[Card] = field(default_factory=list)


def pane(scene: Scene) -> SafeString:
    window = scene.window
    return draw(
        "panes/timeline",
        scene=scene,
        items=_drawn(scene, Layout(scene).build()),
        earlier=window.start - 1,
        earlier_start=max(1, window.start - WINDOW),
        later=scene.trace.seq - window[-1],
    )


class Layout:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._top = Card(None)
        self._cards: dict[int, Card] = {}
        self._groups: dict[Hashable, Group] = {}
        self._numbers = Counter[int]()
        self._marks = marks.by_event(scene.trace, scene.window)
        forks = scene.latest.state.forks
        self._fork = max(forks, default=0)
        self._owned_since = max((seq for seq, fork in forks.items() if fork.new_owner and fork.by), default=0)
        self._edit = forks[self._fork].at if forks and forks[self._fork].edited else None

    def build(self) -> Card:
        scene, trace = self.scene, self.scene.trace
        for seq in scene.window:
            event = trace.entry(seq).event
            frame = event.frame if isinstance(event, FrameEvent) else None
            if isinstance(event, FrameStarted) and scene.viewpoint.agent in ("", event.agent):
                self._card_of(scene.state.frames[event.frame])
            for line in describe(event, seq, trace):
                self._add(line, line.seq or seq, frame if line.frame is None else line.frame, frame)
        if scene.window[-1] == trace.seq:
            label = "queued" if scene.state.in_turn else ""
            for prompt in scene.state.queue:
                self._add(
                    Line(prompt.text, Level.CONVERSATION, "said", detail=label, by=prompt.by),
                    prompt.seq,
                    None,
                    None,
                )
        return self._top

    def _add(self, line: Line, seq: int, place: int | None, author: int | None) -> None:
        scene = self.scene
        frame = scene.state.frames.get(place or author or 0)
        agent = frame.agent if frame else ""
        self._numbers[seq] += 1
        if line.level > scene.viewpoint.level or (agent and scene.viewpoint.agent not in ("", agent)):
            return
        card = self._card_of(frame if place else self._interrupted(seq))
        is_own_card = card.frame is frame and line.kind != "note"
        line = self._attributed(line, seq)
        card.items.append(
            replace(
                line,
                id=f"line-{seq}-{'stream' if line.kind == 'stream' else self._numbers[seq]}",
                seq=seq,
                text=line.text[:LONGEST_TEXT],
                full_length=len(line.text) if len(line.text) > LONGEST_TEXT else 0,
                detail=line.detail[:LONGEST_TEXT],
                agent="" if line.is_sentence or is_own_card else agent,
                hue=scene.hue(agent),
                provenance=self._provenance(line, seq),
                mark=self._marks.get(seq, "") if line.kind in ("said", "speech") else "",
                is_selected=scene.is_selected(seq),
                since=scene.trace.entry(seq).time if line.kind == "stream" and scene.is_running else None,
            )
        )

    def _interrupted(self, seq: int) -> Frame | None:
        """The innermost frame whose work goes on past a break. Below its card, the break would seem later."""
        trace = self.scene.trace
        event = trace.entry(seq).event
        if self.scene.viewpoint.agent or not (isinstance(event, Forked | RetryRequested) or is_error(event)):
            return None
        alive = {life.frame for life in trace.agent_spans.values() if life.overlaps(seq, seq)}
        frame = min(alive, key=lambda each: each.id, default=None)
        while frame and len(inner := alive.intersection(frame.children)) == 1:
            (frame,) = inner
        return frame

    def _attributed(self, line: Line, seq: int) -> Line:
        """What was done in local mode has no name in the log, and is the first administrator's."""
        if line.by is None:
            return line
        owner = "Someone" if seq < self._owned_since else identity.name_of(self.scene.session.owner)
        name = line.by or owner
        return replace(line, by=name, text=f"{name or 'You'} {line.text}" if line.is_sentence else line.text)

    def _provenance(self, line: Line, seq: int) -> str:
        span = self.scene.trace.spans.get(seq)
        if line.kind == "call" and span and span.end:
            seq = span.end
        if seq == self._edit and line.kind in ("said", "speech", "call"):
            return "edited"
        return "reused" if seq < self._fork and line.kind in ("speech", "call") else ""

    def _card_of(self, frame: Frame | None) -> Card:
        """An agent that takes over has no card: it goes on where the one before it was."""
        while frame and frame.via in ("message", "transfer"):
            frame = frame.parent
        if frame is None or self.scene.viewpoint.level == Level.CONVERSATION:
            return self._top
        if frame.id not in self._cards:
            key = _company(self.scene, frame)
            if key not in self._groups:
                self._groups[key] = Group()
                self._card_of(frame.parent).items.append(self._groups[key])
            self._cards[frame.id] = Card(frame)
            self._groups[key].cards.append(self._cards[frame.id])
        return self._cards[frame.id]


def _company(scene: Scene, frame: Frame) -> Hashable:
    """The same for frames that start together."""
    if frame.parent and frame.parent.kind == "parallel":
        return frame.parent
    if frame.call and frame.mode == "single_turn":
        return scene.trace.calls[frame.call.id][0]
    return frame.id


def _drawn(scene: Scene, card: Card) -> SafeString:
    return joined(
        draw_part("line", item) if isinstance(item, Line) else joined(_group(scene, item))
        for item in card.items
    )


def _group(scene: Scene, group: Group) -> Iterator[SafeString]:
    frames = [card.frame for card in group.cards if card.frame]
    is_alone = len(frames) == 1
    cards = joined(
        draw_part("card", (activation(scene, frame), is_alone, _drawn(scene, card)))
        for frame, card in zip(frames, group.cards, strict=True)
    )
    caller = frames[0].parent
    if caller and not is_alone and caller.kind == "llm":
        seq = scene.trace.agent_spans[frames[0].id].start
        # The window or the filter may leave some of them out.
        company = _company(scene, frames[0])
        words = f"asked {sum(_company(scene, each) == company for each in caller.children)} agents at once"
        hue = scene.hue(caller.agent)
        yield draw_part("line", Line(words, id=f"group-{seq}", seq=seq, agent=caller.agent, hue=hue))
    yield cards if is_alone else draw_part("abreast", cards)
