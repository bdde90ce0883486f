"""Short text for counts, times, costs and values."""

from collections.abc import Iterator, Mapping
from math import floor, log10
from typing import Any

from agents_app.engine.effects import Usage
from agents_app.engine.log.state import UsageTotals
from agents_app.engine.text import as_text, counted, shorten


def duration(seconds: float) -> str:
    if seconds < 0.1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else clock(seconds)


def rough_duration(seconds: float) -> str:
    """A wait in its largest unit, as in "6 min"."""
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else duration(seconds)


def duration_in_units(seconds: float) -> str:
    """Like `duration`, for a figure with no clock beside it to say that "2:08" is minutes and seconds."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24:,} days"
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {rest} s" if minutes else duration(seconds)


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def percent(share: float) -> str:
    """Rounding never makes some into none, or most into all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def dollars(cost: float) -> str:
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:,.{2 if cost >= 0.1 or not cost else 3 if cost >= 0.01 else 4}f}"


def mean_cost(cost: float) -> str:
    """Like `dollars`, with two significant digits however small, since a mean is multiplied and compared."""
    return f"${cost:.{1 - floor(log10(cost))}f}" if 0 < cost < 0.001 else dollars(cost)


def relative(value: float | None, baseline: float | None) -> str:
    """As in "95% less". Empty if either is not known, or if they are within 1% of each other."""
    if value is None or not baseline or abs(change := value / baseline - 1) < 0.01:
        return ""
    if change >= 1:
        return f"{value / baseline:,.1f} times as much"
    return f"{percent(abs(change))} {'less' if change < 0 else 'more'}"


def partial_cost(known_cost: float, has_unknown_price: bool) -> str:
    """Calls with no known price make a cost a lower bound, and are never shown as free."""
    if not has_unknown_price:
        return dollars(known_cost)
    return f"at least {dollars(known_cost)}" if known_cost else "unknown"


def cost_or_tokens(totals: UsageTotals) -> str:
    """The cost, or the number of tokens if the cost is unknown or zero."""
    if totals.cost:
        return dollars(totals.cost)
    return counted(totals.tokens, "token") if totals.tokens else ""


def token_usage(usage: Usage) -> str:
    """As in "1,310 in (78% cached), 42 out". The share is rounded down, so that 100% means all."""
    cached = ""
    if usage.cached_tokens and usage.input_tokens:
        cached = f" ({usage.cached_tokens * 100 // usage.input_tokens or '<1'}% cached)"
    return f"{usage.input_tokens:,} in{cached}, {usage.output_tokens:,} out"


def preview(value: Any, length: int = 120) -> str:
    """One line of a value, without JSON's punctuation. It reads no more of a large value than it shows."""
    text = ""
    for piece in _pieces(value, length):
        text += piece
        if len(text) > length * 2:
            break
    return shorten(text, length)


def _pieces(value: Any, length: int, is_nested: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield "{" if is_nested or not value else ""
        for position, (key, item) in enumerate(value.items()):
            yield f"{', ' if position else ''}{key}: "
            yield from _pieces(item, length, is_nested=True)
        yield "}" if is_nested or not value else ""
    elif isinstance(value, list):
        yield "["
        for position, item in enumerate(value):
            yield ", " if position else ""
            yield from _pieces(item, length, is_nested=True)
        yield "]"
    else:
        yield as_text(value)[: length * 2 + 1]
