"""The bars under each figure. They are SVG in percentages, so they fit any width."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from agents_app.engine.text import counted
from agents_app.web.overview.rows import Row

BAR_WIDTH = 0.78  # the part of its column that a bar fills
MIN_HEIGHT = 7  # percent; a lower bar could not be told from none
UNKNOWN_HEIGHT = 30


class Bar(NamedTuple):
    value: float | None  # None if it is not known
    label: str
    url: str


class Charts:
    """The four charts of a period's hours or days. One without such sessions has no bar and no link."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows

    def sessions(self) -> SafeString:
        return self._draw(
            lambda row: Bar(row.totals.sessions, counted(row.totals.sessions, "session"), row.url)
        )

    def problems(self) -> SafeString:
        def bar(row: Row) -> Bar | None:
            label = f"{row.with_problem} of {row.sessions} with a problem, {row.problem_share}"
            return Bar(row.totals.problem_share, label, row.problems_url) if row.totals.with_problem else None

        return self._draw(bar)

    def times(self) -> SafeString:
        def bar(row: Row) -> Bar | None:
            label = f"median {row.median}, p95 {row.p95}"
            return Bar(row.totals.median, label, row.slowest_url) if row.totals.times else None

        return self._draw(bar)

    def costs(self) -> SafeString:
        def bar(row: Row) -> Bar:
            is_unknown = row.totals.unpriced and not row.totals.cost
            return Bar(None if is_unknown else row.totals.cost, f"cost {row.cost}", row.dearest_url)

        return self._draw(bar)

    def _draw(self, bar_of: Callable[[Row], Bar | None]) -> SafeString:
        """A template would take several times as long over hundreds of bars."""
        bars = {n: bar for n, row in enumerate(self.rows) if row.totals.sessions and (bar := bar_of(row))}
        highest, last = max((bar.value or 0 for bar in bars.values()), default=0) or 1, max(bars, default=0)
        # Tab visits a chart once, at its last bar, and arrow keys move within it.
        links = (
            (
                bar.url,
                0 if n == last else -1,
                self.rows[n].name,
                bar.label,
                self._shapes(n, bar.value, highest),
            )
            for n, bar in bars.items()
        )
        return format_html_join("", '<a href="{}" tabindex="{}"><title>{}: {}</title>{}</a>', links)

    def _shapes(self, index: int, value: float | None, highest: float) -> SafeString:
        """The bar, in front of a column of full height that is easier to point at."""
        step = 100 / len(self.rows)
        style = "unknown" if value is None else "amount"
        height = UNKNOWN_HEIGHT if value is None else value and max(100 * value / highest, MIN_HEIGHT)
        x, width = step * (index + (1 - BAR_WIDTH) / 2), step * BAR_WIDTH
        return SafeString(
            f'<rect class="column" x="{step * index:.2f}%" width="{step:.2f}%" height="100%"/>'
            f'<rect class="{style}" x="{x:.2f}%" width="{width:.2f}%" '
            f'y="{100 - height:.1f}%" height="{height:.1f}%" rx="2"/>'
        )
