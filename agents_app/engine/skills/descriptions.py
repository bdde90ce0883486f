"""Estimating from keywords whether a model can choose by a description. A trigger test asks a real model."""

import re
from collections.abc import Iterator, Mapping

from agents_app.engine.caching import cached_up_to

# The fraction of their keywords that two descriptions may share.
MAX_OVERLAP = 0.6

_STOP_WORDS = frozenset(
    """
    about agent all also an and any anything are as ask asks assist assistant assists at be by can do does
    everything for from general generic good handle handles has help helper helpful helps if in into is it
    its kinds many misc miscellaneous need needed needs of on or other purpose related request requests
    should skill some someone something stuff task tasks that the their them they thing things this to todo
    tool use used useful user users using utility various want wants what when whenever which with work
    works you your
    """.split()  # noqa: SIM905
)
_CHINESE_STOP_WORDS = re.compile("帮助|处理|各种|任务|事情|用户|助手|技能|使用|通用|相关|一些|一个|的")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")


@cached_up_to(10_000_000)
def keywords(description: str) -> frozenset[str]:
    """Return the words that carry meaning. In a script without spaces, character pairs count as words."""
    # “a” is an article only before a word: in “Plan A.” it tells one plan from another.
    text = re.sub(r"\ba\s", " ", _CHINESE_STOP_WORDS.sub(" ", description.casefold()))
    pairs = (run[start : start + 2] for run in _UNSPACED.findall(text) for start in range(len(run) - 1))
    words = (word for word in re.findall(r"\w+", _UNSPACED.sub(" ", text)) if word not in _STOP_WORDS)
    return frozenset([*pairs, *(word.removesuffix("s") for word in words)])


def is_vague(description: str, minimum: int) -> bool:
    return len(keywords(description)) < minimum


def overlapping(name: str, among: Mapping[str, str]) -> Iterator[str]:
    """Yield the names in `among` whose description is too similar to that of `name`."""
    own = keywords(among[name])
    for other, description in among.items():
        theirs = keywords(description)
        if other != name and own and len(own & theirs) > MAX_OVERLAP * len(own | theirs):
            yield other
