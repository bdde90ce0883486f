"""A team's slug, which is the name that programs call it by."""

import re
from collections.abc import Container
from itertools import count

from anyascii import anyascii
from django.utils.text import slugify

MAX_LENGTH = 64
# What OpenAI's clients take as a model, MCP's as a tool, and a URL as one segment of its path.
PATTERN = re.compile(rf"[a-z][a-z0-9_-]{{0,{MAX_LENGTH - 1}}}")


def free_slug(name: str, taken: Container[str], noun: str = "team") -> str:
    """A slug made from a name in any script. It begins with `noun` if the name has no first letter."""
    stem = slugify(anyascii(name))
    if not stem[:1].isalpha():
        stem = f"{noun}-{stem}"
    endings = ("" if number == 1 else f"-{number}" for number in count(1))
    slugs = (stem[: MAX_LENGTH - len(ending)].rstrip("-_") + ending for ending in endings)
    return next(slug for slug in slugs if slug not in taken)
