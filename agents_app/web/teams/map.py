"""The geometry of a team's map, which teams/map.html draws as SVG."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from django.template.defaultfilters import pluralize

from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.engine.text import shorten
from agents_app.web import labels
from agents_app.web.canvas.tree import Node, forest

PANE_WIDTH = 420
MARGIN = 12
HEIGHT = 42
BETWEEN_SIBLINGS = 9
BETWEEN_LEVELS = 44
TRUNK = 10  # how far a line runs from a parent before it branches
LETTER = 7  # the width of an average letter of a name
MAX_LABEL_LENGTH = 20

LEGEND = {"delegation": "delegates", "transfer": "hands over", "step": "workflow step", "call": "also calls"}


@dataclass
class Box:
    name: str
    label: str
    note: str
    hue: str
    is_workflow: bool
    is_active: bool
    url: str
    width: int
    height: int = HEIGHT
    x: int = 0
    y: int = 0

    @property
    def centre(self) -> int:
        return self.x + self.width // 2

    @property
    def middle(self) -> int:
        return self.y + self.height // 2


@dataclass(frozen=True)
class Edge:
    kind: str  # a key of LEGEND, or "trunk" for the part that siblings share
    path: str
    order: int | None = None  # of a step in a sequence or a loop, shown at (x, y)
    x: int = 0
    y: int = 0


@dataclass(frozen=True)
class Map:
    boxes: list[Box]
    edges: list[Edge]

    @property
    def width(self) -> int:
        return max(box.x + box.width for box in self.boxes) + MARGIN

    @property
    def height(self) -> int:
        return max(box.y + box.height for box in self.boxes) + MARGIN

    @property
    def legend(self) -> dict[str, str]:
        drawn = {edge.kind for edge in self.edges}
        return {kind: meaning for kind, meaning in LEGEND.items() if kind in drawn}


def draw(spec: TeamSpec, active: Collection[str] = (), urls: Mapping[str, str] | None = None) -> Map:
    """Top-down if that fits the pane. A larger team grows right and down, so its text never shrinks."""
    trees = forest(spec)
    boxes = {
        node.agent.name: _box(
            spec, node.agent, node.agent.name in active, (urls or {}).get(node.agent.name, "")
        )
        for tree in trees
        for node in tree.walk()
    }
    downwards = _span(trees, boxes) + 2 * MARGIN <= PANE_WIDTH
    if downwards:
        _place_downwards(trees, boxes, MARGIN, MARGIN)
    else:
        _place_rightwards(trees, boxes, _column_widths(trees, boxes), MARGIN, MARGIN)
    edges = [edge for tree in trees for node in tree.walk() for edge in _edges(node, boxes, downwards)]
    return Map(list(boxes.values()), edges)


def _box(spec: TeamSpec, agent: AgentSpec, is_active: bool, url: str) -> Box:
    label, note = shorten(agent.title or agent.name, MAX_LABEL_LENGTH), shorten(_note(spec, agent), 24)
    # Chinese, Japanese and Korean characters are about twice as wide.
    letters = sum(2 if character >= "\u2e80" else 1 for character in label)
    width = max(84, letters * LETTER + 16, len(note) * (LETTER - 1) + 10)
    return Box(
        agent.name, label, note, labels.hue(spec, agent.name), agent.is_workflow, is_active, url, width
    )


def _note(spec: TeamSpec, agent: AgentSpec) -> str:
    parent = spec.parents.get(agent.name)
    if parent and parent.kind == "switch":
        cases = [case for case, step in parent.cases.items() if step == agent.name]
        if cases or parent.default == agent.name:
            return f"if {', '.join(cases)}" if cases else "otherwise"
    if agent.kind == "loop" and agent.max_iterations:
        return f"up to {agent.max_iterations} round{pluralize(agent.max_iterations)}"
    if not (agent.tools or agent.skills):
        return agent.tool or labels.role(spec, agent)
    approvals = sum(tool.require_confirmation for tool in spec.tools if tool.name in agent.tools)
    counts = {"tool": len(agent.tools), "skill": len(agent.skills), "approval": approvals}
    return ", ".join(f"{count} {noun}{pluralize(count)}" for noun, count in counts.items() if count)


def _span(nodes: list[Node], boxes: dict[str, Box]) -> int:
    """The width of these trees side by side."""
    widths = [max(boxes[node.agent.name].width, _span(node.children, boxes)) for node in nodes]
    return sum(widths) + BETWEEN_SIBLINGS * (len(widths) - 1) if widths else 0


def _place_downwards(nodes: list[Node], boxes: dict[str, Box], left: int, top: int) -> None:
    for node in nodes:
        box, below = boxes[node.agent.name], _span(node.children, boxes)
        span = max(box.width, below)
        box.x, box.y = left + (span - box.width) // 2, top
        _place_downwards(node.children, boxes, left + (span - below) // 2, top + HEIGHT + BETWEEN_LEVELS)
        left += span + BETWEEN_SIBLINGS


def _column_widths(nodes: list[Node], boxes: dict[str, Box]) -> list[int]:
    widths = []
    while nodes:
        widths.append(max(boxes[node.agent.name].width for node in nodes))
        nodes = [child for node in nodes for child in node.children]
    return widths


def _place_rightwards(
    nodes: list[Node], boxes: dict[str, Box], widths: list[int], left: int, top: int
) -> int:
    """Each parent sits level with its first child. Returns where the next row starts."""
    for node in nodes:
        box = boxes[node.agent.name]
        box.x, box.y, box.width = left, top, widths[0]
        below = _place_rightwards(node.children, boxes, widths[1:], left + box.width + BETWEEN_LEVELS, top)
        top = max(below, top + HEIGHT + BETWEEN_SIBLINGS)
    return top


def _edges(node: Node, boxes: dict[str, Box], downwards: bool) -> Iterator[Edge]:
    start = boxes[node.agent.name]
    for position, child in enumerate(node.children, 1):
        end = boxes[child.agent.name]
        order = position if node.agent.kind in ("sequential", "loop") else None
        if downwards:
            fork = start.y + HEIGHT + TRUNK
            yield Edge("trunk", f"M{start.centre} {fork - TRUNK}V{fork}H{end.centre}")
            yield Edge(str(child.link), f"M{end.centre} {fork}V{end.y}", order, end.centre, fork + 14)
        else:
            fork = start.x + start.width + TRUNK
            yield Edge("trunk", f"M{fork - TRUNK} {start.middle}H{fork}V{end.middle}")
            yield Edge(str(child.link), f"M{fork} {end.middle}H{end.x}", order, fork + 14, end.middle)
    placed = {child.agent.name for child in node.children}
    for name in node.agent.agent_tools:
        if name in boxes and name not in placed:
            yield Edge("call", _curve(start, boxes[name], downwards))


def _curve(start: Box, end: Box, downwards: bool) -> str:
    """A line between any two boxes, from and to the sides that the tree's own arrows leave free."""
    if downwards:
        (x1, y1), (x2, y2) = ((box.centre + 22, box.y + HEIGHT) for box in (start, end))
        bend = max(y1, y2) + MARGIN + 3
        return f"M{x1} {y1}C{x1} {bend} {x2 + 12} {bend} {x2} {y2}"
    (x1, y1), (x2, y2) = ((box.x + box.width, box.middle + 10) for box in (start, end))
    bend = max(x1, x2) + MARGIN + 3
    return f"M{x1} {y1}C{bend} {y1} {bend} {y2} {x2} {y2}"
