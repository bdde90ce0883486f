"""Whether a candidate is better than its baseline, by a paired test over cases."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, Self

SIGNIFICANCE = 0.05
FEWEST_CHANGED = 6  # cases with which the sign test can reach that level

Verdict = Literal["better", "worse", "unclear"]


class Tally(NamedTuple):
    """How some runs ended. An error is neither a pass nor a failure."""

    passed: int = 0
    failed: int = 0
    errors: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[str]) -> Self:
        listed = list(outcomes)
        return cls(listed.count("passed"), listed.count("failed"), listed.count("error"))

    @property
    def checked(self) -> int:
        return self.passed + self.failed

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.checked if self.checked else None

    @property
    def is_unsteady(self) -> bool:
        """For the repeats of one case: whether some passed and some failed."""
        return bool(self.passed and self.failed)


def change(candidate: Tally, baseline: Tally) -> Fraction | None:
    """How much one case's pass rate rose. None if either side has only errors, which leaves no pair."""
    if not (candidate.checked and baseline.checked):
        return None
    return Fraction(candidate.passed, candidate.checked) - Fraction(baseline.passed, baseline.checked)


@dataclass(frozen=True)
class Comparison:
    """The counts are of cases. Repeats only sharpen a case's rate, because they are not independent of it."""

    better: int
    worse: int
    same: int
    p_value: float  # the chance of a split at least this uneven, if neither side is better
    verdict: Verdict

    @classmethod
    def of(cls, changes: Iterable[Fraction | None]) -> Self:
        paired = [each for each in changes if each is not None]
        better, worse = sum(each > 0 for each in paired), sum(each < 0 for each in paired)
        p_value = sign_test(better, worse)
        # Many small gains do not make a team better if a few large losses outweigh them.
        is_clear = p_value < SIGNIFICANCE and (better - worse) * sum(paired) > 0
        verdict: Verdict = "unclear" if not is_clear else "better" if better > worse else "worse"
        return cls(better, worse, len(paired) - better - worse, p_value, verdict)


def sign_test(better: int, worse: int) -> float:
    """The exact two-sided sign test. With one run of each case, this is McNemar's exact test."""
    changed, ways, tail = better + worse, 1, 0
    for count in range(min(better, worse) + 1):
        tail += ways
        ways = ways * (changed - count) // (count + 1)
    return min(1.0, float(Fraction(2 * tail, 2**changed)))
