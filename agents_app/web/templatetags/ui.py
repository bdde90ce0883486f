"""Tags and filters that every template has."""

import re
from functools import cache
from pathlib import Path

import nh3
from django import template
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from agents_app.engine.issues import Issue
from agents_app.web.next_url import next_url
from agents_app.web.teams import issues

register = template.Library()
register.filter("issue_summary", issues.summary)
register.filter(next_url)

# Raw HTML is off in this preset. Images are off too: fetching one would leak data to its host.
_markdown = MarkdownIt("js-default", {"breaks": True}).disable("image")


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
def markdown(text: str) -> SafeString:
    return mark_safe(nh3.clean(_markdown.render(text), url_schemes={"http", "https", "mailto"}))
