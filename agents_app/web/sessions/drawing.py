from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe


def draw(template: str, **context: Any) -> SafeString:
    """Without a request: what is drawn for one watcher of a session serves them all."""
    return mark_safe(render_to_string(f"sessions/{template}.html", context))


@lru_cache(maxsize=4096)
def draw_part(template: str, part: Hashable) -> SafeString:
    """Most of a page is the same after an event as before it, and is not drawn again."""
    return draw(f"parts/{template}", **{template: part})


def joined(parts: Iterable[SafeString]) -> SafeString:
    return mark_safe("".join(parts))
