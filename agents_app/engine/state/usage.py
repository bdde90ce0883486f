"""What model calls have used and cost."""

from dataclasses import dataclass

from agents_app.engine.effects import Usage


@dataclass
class Totals:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    known_cost: float = 0
    has_known_price: bool = False
    has_unknown_price: bool = False

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """A sum that leaves out some calls would pass for the whole, so one unknown price hides it."""
        return self.known_cost if self.has_known_price and not self.has_unknown_price else None

    def add(self, usage: Usage) -> None:
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens
        self.cached_tokens += usage.cached_tokens
        self.known_cost += usage.cost or 0
        self.has_known_price |= usage.cost is not None
        self.has_unknown_price |= usage.cost is None


@dataclass
class Effort(Totals):
    """What one agent has used, over all its frames. Work that never reported has no time."""

    model_seconds: float = 0
    tool_seconds: float = 0
