"""Lists every route, with an example of its path."""

import re

from django.urls import get_resolver

ANY_SESSION = "00000000-0000-4000-8000-000000000000"


def example(route):
    route = re.sub(r"\(\?P<\w+>(\w+)[^)]*\)|[$^]", lambda match: match[1] or "", route)
    route = re.sub(r"<uuid\w*:\w+>", ANY_SESSION, route)
    return "/" + re.sub(r"<.*?>", "x", re.sub(r"<int:\w+>", "1", route))


def routes(patterns=None, prefix="", namespace=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(each, "url_patterns"):
            inner = f"{namespace}{each.namespace}:" if each.namespace else namespace
            yield from routes(each.url_patterns, prefix + str(each.pattern), inner)
        else:
            path = example(prefix + str(each.pattern)) + ("nowhere" if each.name == "no_such_route" else "")
            yield f"{namespace}{each.name}", path
