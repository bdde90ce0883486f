"""Where each shape of a team's drawing goes. Work flows downwards.

Each agent becomes a `Block` that holds the blocks of the agents below it, and blocks are only ever stacked or
set side by side, so nothing can overlap. Text is given an estimated width, and the stylesheet cuts what
does not fit.
"""

from collections.abc import Callable, Mapping, Sequence
from math import isqrt
from unicodedata import east_asian_width

from agents_app.engine.team.spec import TeamSpec
from agents_app.web.canvas import captions
from agents_app.web.canvas.captions import Caption
from agents_app.web.canvas.shapes import Block, Box, Edge, EdgeStyle, Handle, Label, LabelStyle, Plus
from agents_app.web.canvas.tree import Node

CARD_WIDTH, CARD_HEIGHT = 200, 52
NOTE_WIDTH = 200  # as `text_width` counts. A note's type is smaller, so this much fits inside a card.
MAX_NOTE_LINES = 4
LINE = 16  # the height of a line of small text
LABEL = 18  # the height of a label
CHIP = 24  # the height of a chip, a pill or a heading
PLUS = 24
LETTER = 6.8  # the width of a letter of small text, in the widest of the usual fonts
MAX_TEXT_WIDTH = 480
STATUS_WIDTH = 44  # beside a heading, for words such as “round 2” or “changed”

STEP_GAP = 38  # between two steps
END_GAP = 24  # before the first step and after the last
COLUMN_GAP = 28
BOX_PADDING = 26
DETOUR = 16  # how far a line keeps from what it goes around
MIN_ROW_LENGTH = 4  # of delegates, before they go on in another row


def lay_out(
    spec: TeamSpec, trees: list[Node], words: Mapping[str, Caption], removed: Sequence[str] = ()
) -> Block:
    """The flow from the message to the answer, and to its right the agents that are not part of it."""
    layout = _Layout(spec, words)
    for tree in trees:
        for node in reversed(list(tree.walk())):
            layout.arrange(node)
    page = Block()
    page.place(layout.main_flow(), 0, 0)
    strays = [layout.blocks[tree.agent.name] for tree in trees if tree.agent.name != spec.root]
    ghosts = [_card(name, words[name]) for name in removed]
    for heading, blocks in (("Nothing leads here", strays), ("Removed", ghosts)):
        if blocks:
            column = _column(heading, blocks)
            page.place(column, page.right + 2 * COLUMN_GAP + column.left, 0)
    return page


class _Layout:
    def __init__(self, spec: TeamSpec, words: Mapping[str, Caption]) -> None:
        self.spec, self.words = spec, words
        self.blocks: dict[str, Block] = {}

    def arrange(self, node: Node) -> None:
        """Make the node's block. Those of its children must have been made."""
        workflows: dict[str, Callable[[Node], Block]] = {
            "sequential": self._sequence,
            "switch": self._fork,
            "parallel": self._fork,
        }
        arrange = workflows.get(node.agent.kind, self._box if node.agent.is_workflow else self._agent)
        block = self.blocks[node.agent.name] = arrange(node)
        block.agent = node.agent.name

    def main_flow(self) -> Block:
        root = self.spec.root
        body = self._lane(self.blocks.get(root) or self._reference(root), is_quiet=False)
        flow = Block()
        flow.add(_label("A message", "end", 0, 0, CHIP))
        flow.add(Edge([(0, CHIP), (0, CHIP + 6)], follows=root))
        flow.place(body, 0, CHIP + 6)
        flow.add(Edge([(0, flow.height), (0, flow.height + 10)], has_arrow=True, follows=root, is_exit=True))
        flow.add(_label("The answer", "end", 0, flow.height, CHIP))
        return flow

    def _below(self, node: Node) -> dict[str, Block]:
        """A block for each agent that the node names. One that is drawn elsewhere is only referred to."""
        own = {child.agent.name for child in node.children}
        names = [*node.agent.members, *node.agent.agent_tools]
        return {name: self.blocks[name] if name in own else self._reference(name) for name in names}

    def _reference(self, name: str) -> Block:
        if name in self.spec.agents_by_name:
            return _stand_in(f"↗ {name}", "reference")
        return _stand_in(f"“{name}” is missing", "missing")

    def _agent(self, node: Node) -> Block:
        name, below = node.agent.name, self._below(node)
        block = _card(name, self.words[name])
        if not below:
            # This plus is left out of the block's width, since every gap beside a block has room for it.
            is_quiet = len(self.spec.agents) > 1
            block.parts.append(_plus((CARD_WIDTH + PLUS) // 2, block.height // 2, is_quiet, f"inside:{name}"))
            return block
        self._add_delegates(block, node, below)
        if node.is_in_flow:
            side, bottom = -block.left - 2, block.height + DETOUR
            around = [block.outlet, (side, block.outlet[1]), (side, bottom), (0, bottom)]
            block.add(Edge(around, follows=name, is_exit=True))
            block.outlet = (side, bottom)
        return block

    def _add_delegates(self, block: Block, node: Node, below: dict[str, Block]) -> None:
        """Rows of agents under a card. The line to later rows runs down between the halves of the others."""
        lead, start = node.agent, block.height
        agents = self.spec.agents_by_name
        transfers = {name for name in lead.members if name in agents and not agents[name].is_delegate}
        bus = start + 30
        block.add(_plus(0, bus, False, f"inside:{lead.name}"))
        if len(transfers) < len(below):
            block.add(
                Label(PLUS // 2 + 2, start + 6, text_width("delegates") + 8, LABEL, "delegates", "note")
            )
        names, length = list(below), max(MIN_ROW_LENGTH, isqrt(len(below)) // 2 * 2)
        rows = [names[first : first + length] for first in range(0, len(names), length)]
        for row in rows:
            top = bus + (48 if transfers.intersection(row) else 36)
            xs = _side_by_side([below[name] for name in row], is_split=row is not rows[-1])
            for name, x in zip(row, xs, strict=True):
                child, is_transfer = below[name], name in transfers
                if child.agent:
                    block.add(_plus(x - child.left - COLUMN_GAP // 2, bus + PLUS, True, f"before:{name}"))
                block.add(Edge([(0, start), (0, bus), (x, bus)], "delegation", follows=child.agent))
                style: EdgeStyle = "transfer" if is_transfer else "delegation"
                block.add(Edge([(x, bus), (x, top)], style, not child.starts_with_line, child.agent))
                if is_transfer:
                    block.add(_label("hands over", "note", x, bus + 14))
                block.place(child, x, top)
            bus = block.height + 20
        if child.agent:
            block.add(_plus(x + child.right + COLUMN_GAP // 2, top - 12, True, f"after:{child.agent}"))

    def _sequence(self, node: Node) -> Block:
        name, caption = node.agent.name, self.words[node.agent.name]
        width = text_width(caption.title + caption.note) + 44
        block = Block(starts_with_line=True)
        block.add(Handle(-PLUS // 2 - width, 0, width, CHIP, name, "tag", caption.note))
        self._add_steps(block, name, list(self._below(node).values()), has_exit=node.is_in_flow)
        block.parts.append(Box(-block.left - 8, 0, block.width + 16, block.height - 4, name, is_quiet=True))
        return block

    def _fork(self, node: Node) -> Block:
        agent, caption = node.agent, self.words[node.agent.name]
        width = text_width(caption.title + caption.detail + agent.name + caption.note) + 52
        block = Block(inlet=(-width // 2, CHIP // 2))
        block.add(Handle(-width // 2, 0, width, CHIP, agent.name, "chip", caption.note))
        block.add(_plus((width + PLUS) // 2 + 2, CHIP // 2, False, f"inside:{agent.name}"))
        lanes = []
        for name, step in self._below(node).items():
            lane = self._lane(step)
            if agent.kind == "switch":
                cases = captions.cases(agent, name)
                lane = _under(_label(cases or "no case", "case" if cases else "missing", 0, 0), lane)
            lanes.append(lane)
        if agent.skip_unmatched and not agent.default:
            lanes.append(_under(_label(captions.OTHERWISE, "case", 0, 0), Block(height=END_GAP)))
        lanes = lanes or [_under(_label("No steps yet", "missing", 0, 0), Block(height=END_GAP))]
        bus, top = CHIP + 10, CHIP + 16
        join = top + max(lane.height for lane in lanes) + 2
        for lane, x in zip(lanes, _side_by_side(lanes), strict=True):
            if lane.agent:
                block.add(_plus(x - lane.left - COLUMN_GAP // 2, bus + PLUS, True, f"beside:{lane.agent}"))
            block.add(Edge([(0, CHIP), (0, bus), (x, bus), (x, top)], follows=lane.agent))
            block.place(lane, x, top)
            end = top + lane.height if lane.agent else top
            block.add(Edge([(x, end), (x, join), (0, join)], follows=lane.agent, is_exit=True))
        block.outlet = (0, join)
        return block

    def _box(self, node: Node) -> Block:
        """A loop, a for_each, or a kind of workflow that has no drawing of its own."""
        name, caption, steps = node.agent.name, self.words[node.agent.name], list(self._below(node).values())
        body = Block()
        if node.agent.kind == "for_each" and len(steps) == 1 and steps[0].starts_with_line:
            body = steps[0]
        else:
            self._add_steps(body, name, steps, has_entry=False, has_exit=False)
        if node.agent.kind == "loop" and steps:
            side = -body.left - DETOUR
            way_back = [body.outlet, (side, body.outlet[1]), (side, body.inlet[1]), body.inlet]
            body.add(Edge(way_back, "back", has_arrow=True, follows=name))
        words = (
            max(text_width(caption.title + caption.detail + name) + STATUS_WIDTH, text_width(caption.note))
            + 30
        )
        left = max(body.left + DETOUR, words // 2, CARD_WIDTH // 2 + BOX_PADDING)
        right = max(body.right + BOX_PADDING, min(left, max(words // 2, CARD_WIDTH // 2 + 2 * DETOUR)))
        heading = CHIP + (LINE if caption.note else 0)
        height = heading + body.height + 2
        block = Block(inlet=(-left, CHIP // 2), outlet=(-left, height - CHIP // 2))
        block.add(Box(-left, 0, left + right, height, name))
        block.add(Handle(-left, 0, left + right, heading, name, "heading", caption.note))
        block.place(body, 0, heading)
        return block

    def _lane(self, step: Block, is_quiet: bool = True) -> Block:
        """One agent in the flow, with a place to add a step before and after it. A sequence has its own."""
        if step.starts_with_line:
            return step
        lane = Block(agent=step.agent, starts_with_line=True)
        self._add_steps(lane, "", [step], is_quiet=is_quiet)
        return lane

    def _add_steps(
        self,
        block: Block,
        workflow: str,
        steps: list[Block],
        *,
        has_entry: bool = True,
        has_exit: bool = True,
        is_quiet: bool = False,
    ) -> None:
        """Stack steps from the top of `block`, with a line and a plus in each gap."""
        steps = steps or [_stand_in("No steps yet", "missing")]
        y, previous = 0, None
        for step in steps:
            top = y + (STEP_GAP if previous else END_GAP)
            if previous or has_entry:
                block.add(Edge([(0, y), (0, top)], has_arrow=not step.starts_with_line, follows=step.agent))
            self._add_gap(block, y + (16 if previous else 12), previous, step, is_quiet=not previous)
            block.place(step, 0, top)
            if not previous:
                block.inlet = (step.inlet[0], top + step.inlet[1])
            block.outlet = (step.outlet[0], top + step.outlet[1])
            y, previous = top + step.height, step
        if has_exit:
            block.add(Edge([(0, y), (0, y + END_GAP)], follows=step.agent, is_exit=True))
        is_hidden = is_quiet or (not has_exit and bool(step.agent))
        self._add_gap(block, y + END_GAP // 2, step, None, is_hidden, workflow)

    def _add_gap(
        self,
        block: Block,
        y: int,
        above: Block | None,
        below: Block | None,
        is_quiet: bool,
        last_in: str = "",
    ) -> None:
        """The plus between two steps, and the key that the upper one writes if that has no card."""
        anchors = {"after": above and above.agent, "before": below and below.agent, "inside": last_in}
        block.add(_plus(0, y, is_quiet, *(f"{where}:{name}" for where, name in anchors.items() if name)))
        writer = self.spec.agents_by_name.get(above.agent) if above else None
        if writer and writer.is_workflow and writer.output_key and writer.name != self.spec.root:
            width = text_width(writer.output_key) + 10
            block.add(Label(PLUS // 2 + 2, y - LABEL // 2, width, LABEL, writer.output_key, "key"))


def text_width(text: str) -> int:
    """An even number, so that the text can be centred on a whole pixel."""
    letters = len(text) if text.isascii() else sum(1 + (east_asian_width(each) in "WF") for each in text)
    return min(MAX_TEXT_WIDTH, int(letters * LETTER / 2 + 1) * 2)


def _card(name: str, caption: Caption) -> Block:
    lines = _note_lines(caption.note)
    height = CARD_HEIGHT + LINE * (len(lines) - 1)
    side = -CARD_WIDTH // 2
    block = Block(inlet=(side, height // 2 - 8), outlet=(side, height // 2 + 8))
    block.add(Handle(side, 0, CARD_WIDTH, height, name, "card", "\n".join(lines)))
    return block


def _note_lines(note: str) -> list[str]:
    """Break a note between its facts, never within one. The last line takes whatever is left."""
    first, *facts = note.split(captions.SEPARATOR)
    lines = [first]
    for fact in facts:
        longer = lines[-1] + captions.SEPARATOR + fact
        if text_width(longer) <= NOTE_WIDTH or len(lines) == MAX_NOTE_LINES:
            lines[-1] = longer
        else:
            lines.append(fact)
    return lines


def _stand_in(text: str, style: LabelStyle) -> Block:
    """A label where a card would be."""
    label = _label(text, style, 0, 0, CHIP)
    block = Block(CARD_WIDTH // 4, CARD_WIDTH // 4, inlet=(label.x, 6), outlet=(label.x, CHIP - 6))
    block.add(label)
    return block


def _label(text: str, style: LabelStyle, centre: int, top: int, height: int = LABEL) -> Label:
    width = text_width(text) + (24 if height == CHIP else 10)
    return Label(centre - width // 2, top, width, height, text, style)


def _plus(x: int, y: int, is_quiet: bool, *slots: str) -> Plus:
    return Plus(x - PLUS // 2, y - PLUS // 2, PLUS, PLUS, list(slots), is_quiet)


def _under(label: Label, lane: Block) -> Block:
    block = Block(agent=lane.agent)
    block.add(label)
    block.place(lane, 0, label.height)
    return block


def _column(heading: str, blocks: list[Block]) -> Block:
    column = Block()
    column.add(_label(heading, "note", 0, 3))
    for block in blocks:
        column.place(block, 0, column.height + DETOUR)
    return column


def _side_by_side(blocks: list[Block], is_split: bool = False) -> list[int]:
    """The x of each block in a row that is centred, or that has a gap at x = 0 between its halves."""
    xs, edge = [], 0
    for block in blocks:
        xs.append(edge + block.left)
        edge += block.width + COLUMN_GAP
    half = len(blocks) // 2
    centre = xs[half] - blocks[half].left - COLUMN_GAP // 2 if is_split else (xs[0] + xs[-1]) // 2
    return [x - centre for x in xs]
