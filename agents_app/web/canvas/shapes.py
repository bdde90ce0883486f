"""The shapes of a drawing, and the blocks that group them during layout. All lengths are in CSS pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from django.utils.safestring import SafeString

Point = tuple[int, int]
LabelStyle = Literal["end", "case", "key", "note", "reference", "missing"]
EdgeStyle = Literal["flow", "back", "delegation", "transfer"]


@dataclass
class Rect:
    x: int
    y: int
    width: int
    height: int

    def move(self, dx: int, dy: int) -> None:
        self.x += dx
        self.y += dy

    @property
    def geometry(self) -> SafeString:
        """The SVG attributes. One string renders several times faster than four numbers."""
        return SafeString(f'x="{self.x:d}" y="{self.y:d}" width="{self.width:d}" height="{self.height:d}"')


@dataclass
class Handle(Rect):
    """What stands for an agent and selects it."""

    agent: str
    # A card is an agent that does work. A workflow is a chip where its lines fork, the heading of its box,
    # or a tag beside its first line.
    style: Literal["card", "chip", "heading", "tag"]
    note: str = ""  # its caption's note, broken into the lines that it has room for


@dataclass
class Box(Rect):
    """The border around a workflow's steps."""

    agent: str
    is_quiet: bool = False  # it shows only while the workflow is selected or has a problem


@dataclass
class Label(Rect):
    text: str
    style: LabelStyle


@dataclass
class Plus(Rect):
    """A place to add or drop an agent."""

    slots: list[str]  # all the ways to name the place, such as after:planner and before:writer
    is_quiet: bool  # it shows only near the pointer, the focus or the selection


@dataclass
class Edge:
    points: list[Point]
    style: EdgeStyle = "flow"
    has_arrow: bool = False
    follows: str = ""  # the agent whose activity lights it
    is_exit: bool = False  # it lights when that agent has finished, and not when it starts

    def move(self, dx: int, dy: int) -> None:
        self.points = [(x + dx, y + dy) for x, y in self.points]

    @property
    def path(self) -> str:
        return "M" + " ".join(f"{x},{y}" for x, y in self.points)

    @property
    def arrow_path(self) -> str:
        """A triangle at the end of the line, which arrives from above or from the left."""
        (before, _), (x, y) = self.points[-2:]
        return f"M{x},{y - 1}l-3,-6h6z" if before == x else f"M{x - 1},{y}l-6,-3v6z"


Shape = Handle | Box | Label | Plus | Edge


@dataclass
class Block:
    """A part of the drawing, in its own coordinates. Work enters at (0, 0) and leaves at (0, height)."""

    left: int = 0  # how far it reaches on each side of x = 0
    right: int = 0
    height: int = 0
    agent: str = ""  # the agent that it draws, if any
    starts_with_line: bool = False  # the line that leads to it runs on, and so needs no arrow
    inlet: Point = (0, 0)  # where a loop's way back arrives
    outlet: Point = (0, 0)  # where a loop's way back leaves
    parts: list["Shape | tuple[Block, int, int]"] = field(default_factory=list)

    @property
    def width(self) -> int:
        return self.left + self.right

    def add(self, shape: Shape) -> None:
        self.parts.append(shape)
        if isinstance(shape, Edge):
            for x, y in shape.points:
                self._cover(x, x, y)
        else:
            self._cover(shape.x, shape.x + shape.width, shape.y + shape.height)

    def place(self, block: "Block", x: int, y: int) -> None:
        self.parts.append((block, x, y))
        self._cover(x - block.left, x + block.right, y + block.height)

    def flatten(self) -> Iterator[Shape]:
        """Move every shape inside into this block's coordinates, and yield them in the order of adding."""
        stack = [(part, 0, 0) for part in reversed(self.parts)]
        while stack:
            part, dx, dy = stack.pop()
            if isinstance(part, tuple):
                block, x, y = part
                stack += [(inner, dx + x, dy + y) for inner in reversed(block.parts)]
            else:
                part.move(dx, dy)
                yield part

    def _cover(self, left: int, right: int, bottom: int) -> None:
        self.left, self.right = max(self.left, -left), max(self.right, right)
        self.height = max(self.height, bottom)
