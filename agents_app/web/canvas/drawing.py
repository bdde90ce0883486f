"""A team's layout together with what is shown on it: the selection, problems, activity and changes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import quote

from agents_app.engine.issues import Issue
from agents_app.engine.team.spec import TeamSpec
from agents_app.web import labels
from agents_app.web.canvas.captions import Caption, add_label, captions
from agents_app.web.canvas.layout import lay_out
from agents_app.web.canvas.shapes import Box, Edge, Handle, Label, Plus, Rect
from agents_app.web.canvas.tree import forest

MARGIN = 28
BADGE_WIDTH = 52

Change = Literal["added", "changed", "removed"]
Status = Literal["open", "busy", "waiting", "done", "exhausted", "failed", "stopped"]


class Activity(NamedTuple):
    """What an agent has done in a session's current turn.

    "open" means that it waits for another agent, and "exhausted" that a loop ran out of rounds.
    """

    status: Status
    progress: str = ""  # such as “5 of 12”


class Badge(NamedTuple):
    text: str
    description: str
    url: str


class Traffic(NamedTuple):
    """What an agent has done over many sessions."""

    note: str  # replaces its caption's
    weight: int = 0  # of the lines that lead through it
    url: str = ""
    description: str = ""
    badge: Badge | None = None  # the share of its sessions in which it had a problem


class Links(NamedTuple):
    form: str
    move: str
    move_targets: str
    remove: str


class Editing(NamedTuple):
    """What makes a drawing editable."""

    links: Mapping[str, Links]  # by agent
    slots: Collection[str]  # the positions that the team has, such as after:planner
    add_url: str


@dataclass(frozen=True)
class DrawnAgent:
    handle: Handle
    caption: Caption
    description: str  # for screen readers and the tooltip
    hue: str
    is_selected: bool
    problem: Issue | None
    activity: Activity | None
    change: Change | None
    links: Links | None
    traffic: Traffic | None

    @property
    def badge_place(self) -> Rect:
        """Across the top right corner, where it covers no text."""
        return Rect(self.handle.x + self.handle.width - BADGE_WIDTH, self.handle.y - 14, BADGE_WIDTH, 24)

    @property
    def classes(self) -> str:
        error = "has-error" if self.problem and self.problem.is_error else None
        return " ".join(filter(None, [self.hue, "on" if self.is_selected else None, error, self.change]))


@dataclass(frozen=True)
class DrawnPlus:
    plus: Plus
    id: str
    slots: str
    label: str
    url: str
    is_quiet: bool
    handle: None = None  # The template asks every stop, and is slow to find an attribute missing.


class DrawnEdge(NamedTuple):
    path: str
    classes: str
    follows: str
    activity: Activity | None


@dataclass
class Drawing:
    """The `drawing` variable of canvas/canvas.html and canvas/thumbnail.html."""

    bounds: Rect
    boxes: list[tuple[Box, DrawnAgent]] = field(default_factory=list)
    edges: list[DrawnEdge] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    stops: list[DrawnAgent | DrawnPlus] = field(default_factory=list)  # in the order that Tab visits them

    @property
    def agents(self) -> list[DrawnAgent]:
        return [stop for stop in self.stops if isinstance(stop, DrawnAgent)]

    @property
    def lines(self) -> str:
        return "".join(edge.path for edge in self.edges if "arrow" not in edge.classes)

    @property
    def view_box(self) -> str:
        return f"{self.bounds.x} {self.bounds.y} {self.bounds.width} {self.bounds.height}"


def draw(
    spec: TeamSpec,
    *,
    selected: str = "",
    issues: Iterable[Issue] = (),
    activity: Mapping[str, Activity] | None = None,
    changes: Mapping[str, Change] | None = None,
    editing: Editing | None = None,
    traffic: Mapping[str, Traffic] | None = None,
) -> Drawing:
    """Draw any team, valid or not. An agent that `changes` removes is drawn aside if the team lacks it."""
    activity, changes, traffic = activity or {}, changes or {}, traffic or {}
    trees, problems = forest(spec), _problems(spec, issues)
    removed = [name for name in changes if name not in spec.agents_by_name]
    words = captions(spec, [node for tree in trees for node in tree.walk()])
    words |= {name: Caption(name, note="no longer in the team") for name in removed}
    words |= {name: words[name]._replace(note=each.note) for name, each in traffic.items()}
    page = lay_out(spec, trees, words, removed)
    drawing = Drawing(Rect(-page.left - MARGIN, -MARGIN // 2, page.width + 2 * MARGIN, page.height + MARGIN))
    boxes, hues = [], labels.hues(spec)
    for shape in page.flatten():
        match shape:
            case Edge():
                drawing.edges += _edges(shape, activity.get(shape.follows), traffic.get(shape.follows))
            case Label():
                drawing.labels.append(shape)
            case Box():
                boxes.append(shape)
            case Plus() if editing and (plus := _plus(spec, shape, selected, editing)):
                drawing.stops.append(plus)
            case Handle(agent=name):
                problem = next(iter(problems[name]), None)
                drawing.stops.append(
                    DrawnAgent(
                        shape,
                        words[name],
                        traffic[name].description
                        if name in traffic
                        else _description(name, words[name], problem),
                        hues.get(name, ""),
                        name == selected,
                        problem,
                        activity.get(name),
                        changes.get(name),
                        editing.links.get(name) if editing else None,
                        traffic.get(name),
                    )
                )
    owners = {agent.handle.agent: agent for agent in drawing.agents}
    drawing.boxes = [(box, owners[box.agent]) for box in boxes]
    return drawing


def _problems(spec: TeamSpec, issues: Iterable[Issue]) -> dict[str, list[Issue]]:
    """Each agent's errors, followed by its warnings."""
    found = defaultdict(list)
    for issue in sorted(issues, key=lambda issue: not issue.is_error):
        match issue.path:
            case ("agents", int(index), *_) if issue.severity != "note":
                found[spec.agents[index].name].append(issue)
    return found


def _description(name: str, caption: Caption, problem: Issue | None) -> str:
    parts = [caption.title + caption.detail, caption.note, problem.message if problem else ""]
    return ". ".join(dict.fromkeys(filter(None, [name, *parts])))


def _edges(edge: Edge, activity: Activity | None, traffic: Traffic | None) -> Iterator[DrawnEdge]:
    classes = f"{edge.style} exit" if edge.is_exit else edge.style
    classes += f" weight-{traffic.weight}" if traffic else ""
    yield DrawnEdge(edge.path, classes, edge.follows, activity)
    if edge.has_arrow:
        yield DrawnEdge(edge.arrow_path, f"{classes} arrow", edge.follows, activity)


def _plus(spec: TeamSpec, plus: Plus, selected: str, editing: Editing) -> DrawnPlus | None:
    if not (slot := next((each for each in plus.slots if each in editing.slots), None)):
        return None
    where, _, anchor = slot.partition(":")
    label = add_label(spec.agents_by_name[anchor], where)
    is_near_selection = any(each.partition(":")[2] == selected for each in plus.slots)
    url = f"{editing.add_url}?slot={quote(slot)}"
    return DrawnPlus(
        plus, f"{where}-{anchor}", " ".join(plus.slots), label, url, plus.is_quiet and not is_near_selection
    )
