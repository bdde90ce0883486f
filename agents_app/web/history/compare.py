"""The Compare page: two sessions side by side, with their differences."""

from collections.abc import Callable
from dataclasses import dataclass
from os.path import commonprefix
from urllib.parse import urlencode

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator
from django.views.decorators.http import require_safe

from agents_app.engine.replay import compare
from agents_app.engine.replay.compare import Difference, Fact, Node, Outline, Pair, Value
from agents_app.engine.replay.facts import AVAILABLE_TOOLS, content_outline
from agents_app.engine.text import counted, json_or_text, shorten
from agents_app.models import Session
from agents_app.runtime.evals import results
from agents_app.runtime.sessions import cache
from agents_app.web import figures, labels
from agents_app.web.history import rows
from agents_app.web.history.marking import mark_differences
from agents_app.web.parameters import parse_id
from agents_app.web.templatetags.ui import markdown
from agents_app.web.widgets.values import as_fields

PER_PAGE = 40
LEAD_IN, EXCERPT = 160, 900  # characters shown before a text first differs, and in all
MAX_FACTS = 6  # on each side of one difference
MAX_VALUES = 10  # of one fact, such as the calls of one reply
MAX_INDENT = 5

Total = tuple[str, str, str, str]  # a measure's name, A's value, B's value and the change from A to B


@dataclass(frozen=True)
class Excerpt:
    html: SafeString
    seq: int
    is_cut: bool
    is_plain: bool  # it is text as it was written, whose spacing must be kept


@dataclass(frozen=True)
class PairRow:
    """An aligned pair of turns or agent runs, as the page draws it."""

    pair: Pair
    hue: str
    is_first: bool

    @property
    def indent(self) -> int:
        return min(self.pair.depth, MAX_INDENT)

    @property
    def sides(self) -> list[tuple[Node | None, str, str]]:
        """Each side's node, with its request and its usage."""
        nodes = (self.pair.a, self.pair.b)
        return [
            (node, shorten(node.request, 160), _usage_text(node)) if node else (None, "", "")
            for node in nodes
        ]

    @property
    def differences(self) -> list[tuple[str, list[Excerpt | None]]]:
        return [(difference.topic.name, _excerpts(difference)) for difference in self.pair.differences]


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    a, b = (_session(request, name) for name in "ab")
    if not (a and b):
        known = a or b
        choosing = f"?{urlencode({'a': known.pk, 'team': known.version.team_id})}" if known else ""
        return redirect(reverse("history:list") + choosing)
    one, other = _outline(a), _outline(b)
    pairs = compare.align(one, other)
    first = compare.first_divergence(pairs)
    differing = {pair.turn for pair in pairs if pair.differs}
    shows_all = "all" in request.GET or not first
    shown = [pair for pair in pairs if shows_all or pair.turn in differing]
    page = Paginator(shown, PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "sides": [(rows.Row(session), *_in_eval(session)) for session in (a, b)],
        "totals": _totals(one, other),
        "first": first,
        "first_page": next((n // PER_PAGE + 1 for n, pair in enumerate(shown) if pair is first), 1),
        "matching_turns": (pairs[-1].turn if pairs else 0) - len(differing),
        "shows_all": shows_all,
        "page": page,
        "pair_rows": [
            PairRow(pair, labels.hue((a if pair.a else b).version.spec, pair.node.agent), pair is first)
            for pair in page
        ],
    }
    return render(request, "history/compare.html", context)


def _session(request: HttpRequest, name: str) -> Session | None:
    if not (given := request.GET.get(name)):
        return None
    found = Session.objects.select_related("version__team", "owner").defer("state")
    session = found.filter(pk=pk).first() if (pk := parse_id(given)) else None
    if session is None:
        messages.error(request, f"Session {name.upper()} does not exist. It may have been deleted.")
    return session


def _in_eval(session: Session) -> tuple[str, str]:
    """What an eval ran in this session, as in "v1 on gpt-nano", and the outcome. Empty for any other."""
    attempt = results.attempt_of(session) if session.policy.is_isolated else None
    return (attempt.run_label, attempt.outcome) if attempt else ("", "")


def _outline(session: Session) -> Outline:
    with cache.read(session) as loaded:
        return content_outline(loaded.latest, loaded.spec_at)


def _totals(a: Outline, b: Outline) -> list[Total]:
    number = "{:,.0f}".format
    cost_a, cost_b = (
        None if side.usage.has_unknown_price else round(side.usage.known_cost, 8) for side in (a, b)
    )
    return [
        _total("Running time", round(a.seconds, 3), round(b.seconds, 3), figures.duration),
        _total("Model calls", a.usage.model_calls, b.usage.model_calls, number),
        _total("Tokens", a.usage.tokens, b.usage.tokens, number),
        _total("Cost", cost_a, cost_b, figures.dollars),
    ]


def _total(name: str, a: float | None, b: float | None, show: Callable[[float], str]) -> Total:
    change = "" if a is None or b is None or a == b else f"{'+' if b > a else '−'}{show(abs(b - a))}"
    return name, "unknown" if a is None else show(a), "unknown" if b is None else show(b), change


def _usage_text(node: Node) -> str:
    tokens, cost = node.usage.tokens, node.usage.cost
    parts = (
        figures.duration(node.seconds) if node.seconds else "",
        counted(tokens, "token") if tokens else "",
        figures.dollars(cost) if cost else "",
    )
    return " · ".join(filter(None, parts))


def _excerpts(difference: Difference) -> list[Excerpt | None]:
    """Each side as the session page would show it, with the words that differ marked.

    If that hides the difference, as it does one in formatting or far into a large value, the texts are shown.
    """
    sides = difference.a, difference.b
    texts = ["\n\n".join(fact.text for fact in facts) for facts in sides]
    shared = len(commonprefix(texts))  # noqa: RUF071  (these are texts, not paths)
    start = max(0, shared - LEAD_IN) if max(map(len, texts)) > EXCERPT else 0
    windows = [f"{'…' if start else ''}{text[start : start + EXCERPT]}" for text in texts]
    is_cut = [len(text) > start + EXCERPT for text in texts]

    marked = None
    if any(fact.values or _as_json(fact) for facts in sides for fact in facts[:MAX_FACTS]):
        if marked := mark_differences(_as_fields(*sides), _as_fields(*reversed(sides))):
            is_cut = [len(facts) > MAX_FACTS for facts in sides]
    elif difference.topic.is_prose:
        marked = mark_differences(*map(_as_prose, windows))
    plain = escape(windows[0]), escape(windows[1])
    shown = marked or mark_differences(*plain) or plain
    return [
        Excerpt(html, facts[0].seq, cut, is_plain=not marked) if facts else None
        for html, facts, cut in zip(shown, sides, is_cut, strict=True)
    ]


def _as_fields(facts: list[Fact], others: list[Fact]) -> SafeString:
    """The values of one side's facts. Of the tools that are offered, those on both sides are left out."""
    unchanged = others[0].values if others and others[0].topic == AVAILABLE_TOOLS else ()
    parts: list[tuple[str, str]] = []
    for fact in facts[:MAX_FACTS]:
        if values := fact.values or _as_json(fact):
            changed = [each for each in values if each not in unchanged]
            parts += [
                (label, "" if value is None else as_fields(value, with_json=False))
                for label, value in changed[:MAX_VALUES]
            ]
            if len(changed) > MAX_VALUES:
                parts.append((f"and {len(changed) - MAX_VALUES:,} more", ""))
        else:
            text = Truncator(fact.text).chars(EXCERPT)
            parts.append(("", _as_prose(text) if fact.topic.is_prose else text))
    return render_to_string("history/compare_facts.html", {"parts": parts})


def _as_json(fact: Fact) -> tuple[Value, ...]:
    """The value of an answer that is a JSON object or list."""
    value = json_or_text(fact.text) if fact.topic.is_prose else None
    return (Value("", value),) if isinstance(value, dict | list) else ()


def _as_prose(text: str) -> SafeString:
    return format_html('<div class="prose">{}</div>', markdown(text))
