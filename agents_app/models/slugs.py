"""A team's slug, which is the name that programs call it by."""

import re
from collections.abc import Container
from itertools import count

from anyascii import anyascii
from django.utils.text import slugify

MAX_LENGTH = 64
# What OpenAI's clients take as a model, MCP's as a tool, and a URL as one segment of its path.
PATTERN = re.compile(rf"[a-z][a-z0-9_-]{{0,{MAX_LENGTH - 1}}}")


def free_slug(name: str, taken: Container[str]) -> str:
    """A slug made from a team's name in any script, with a number after it if it is taken."""
    stem = slugify(anyascii(name))
    if not stem[:1].isalpha():
        stem = f"team-{stem}"
    endings = ("" if number == 1 else f"-{number}" for number in count(1))
    slugs = (stem[: MAX_LENGTH - len(ending)].rstrip("-_") + ending for ending in endings)
    return next(slug for slug in slugs if slug not in taken)
