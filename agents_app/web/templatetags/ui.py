"""Tags and filters that every template has."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from html import unescape
from itertools import islice
from pathlib import Path
from typing import Any

import nh3
from django import template
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.html import format_html, strip_tags
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from agents_app.engine.issues import Issue
from agents_app.engine.text import as_text, shorten
from agents_app.web.next_url import next_url
from agents_app.web.teams import issues
from agents_app.web.widgets.citations import Cited, link_citations
from agents_app.web.widgets.files import attach_files
from agents_app.web.widgets.values import as_fields

register = template.Library()
register.filter("issue_summary", issues.summary)
register.filter(next_url)
register.filter(as_fields)
register.inclusion_tag("widgets/attach_files.html")(attach_files)

TIME_FORMATS = {"moment": "%d %b %Y %H:%M UTC", "clock": "%H:%M:%S UTC", "date": "%d %b %Y"}


def _image_as_link(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    """An image is never loaded, because fetching it would leak data to its host."""
    image = tokens[index]
    description = renderer.renderInlineAsText(image.children, options, env)
    label = f"Image: {description}" if description else "Image"
    if index and tokens[index - 1].type == "link_open":
        return format_html("{}", label)  # The image is the label of another link.
    return format_html('<a href="{}">{}</a>', image.attrGet("src"), label)


_markdown = MarkdownIt("js-default", {"breaks": True})  # Raw HTML is off in this preset.
_markdown.add_render_rule("image", _image_as_link)
_markdown.core.ruler.push("citations", link_citations)


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    """A Lucide icon, inline so that it takes the colour of its text."""
    source = Path(str(finders.find(f"vendor/lucide/{name}.svg"))).read_text(encoding="utf-8")
    shapes = re.findall(r"<(?!svg)\w[^>]*/>", source)
    return format_html(
        '<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">{}</svg>', mark_safe("".join(shapes))
    )


@register.simple_block_tag(takes_context=True)
def confirmation(
    context: template.Context, content: str, id: str, action: str, button: str, tone: str = "danger"
) -> str:
    """A dialog that asks before it posts to `action`. A button opens it with data-opens="ID"."""
    given = {"content": content, "id": id, "action": action, "button": button, "tone": tone}
    return render_to_string("confirmation.html", {**given, "csrf_token": context.get("csrf_token")})


@register.filter
def tone(issue: Issue) -> str:
    """The CSS class that colours an issue."""
    return {"error": "bad", "warning": "wait", "note": ""}[issue.severity]


@register.filter
def local_time(time: datetime | None, format: str = "moment") -> str:
    """A time in the reader's zone: a "moment" is "today 14:02", a "clock" is "14:02:05", or just a "date"."""
    if not time:
        return ""
    utc = time.astimezone(UTC)
    return format_html(
        '<local-time datetime="{}" format="{}">{}</local-time>',
        utc.isoformat(timespec="seconds"),
        format,
        utc.strftime(TIME_FORMATS[format]),
    )


@register.filter
def first_pairs(mapping: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The first few keys and values, each short enough for one line to hold several."""
    return [(shorten(key, 40), shorten(as_text(value), 60)) for key, value in islice(mapping.items(), 6)]


@register.filter
def markdown(text: str, cited: Cited | None = None) -> SafeString:
    """With `cited`, an answer's citations become links."""
    html = _markdown.render(text, {"cited": cited})
    return mark_safe(
        nh3.clean(html, url_schemes={"http", "https", "mailto"}, allowed_classes={"a": {"citation"}})
    )


@register.filter
def plain_line(text: str) -> str:
    """Markdown as one line without its marks. A dot parts the items of a list, and the cells of a table."""
    lines = filter(None, map(str.strip, unescape(strip_tags(_markdown.render(text))).splitlines()))
    return " ".join(line if line[-1] in ".,:;!?。：" else f"{line} ·" for line in lines).removesuffix(" ·")
