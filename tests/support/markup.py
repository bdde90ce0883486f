"""Following every link of a server's pages, and reading what they offer."""

import re
from collections import defaultdict
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit


class Page(HTMLParser):
    def __init__(self, url, markup):
        super().__init__()
        self.url, self.markup, self.elements = url, markup, []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, {name: value or "" for name, value in attrs}))

    def offers(self):
        """The method and the local address of each link, form and control."""
        can_submit = any(tag == "button" and attrs.get("type") != "button" for tag, attrs in self.elements)
        for tag, attrs in self.elements:
            if tag == "form" and not (can_submit or "hx-trigger" in attrs):
                continue
            found = [
                ("GET", attrs.get("hx-get")),
                ("POST", attrs.get("hx-post")),
                ("POST", attrs.get("formaction")),
            ]
            if tag == "a":
                found.append(("GET", attrs.get("href")))
            if tag == "form" and "hx-post" not in attrs:
                found.append((attrs.get("method", "GET").upper(), attrs.get("action", "")))
            for method, address in found:
                if address is not None and not urlsplit(address).scheme:
                    yield method, urljoin(self.url, address).partition("#")[0]


def crawl(client, *starts, skip, most_per_path=2):
    """Each response that GET leads to. A path is read with only its first few queries."""
    queue, seen = list(starts), set(starts)
    for url in queue:
        response = client.get(url, follow_redirects=True)
        is_html = response.headers.get("Content-Type", "").startswith("text/html")
        page = Page(response.url.raw_path.decode(), response.text if is_html else "")
        yield response, page
        for method, address in page.offers():
            alike = sum(urlsplit(each).path == urlsplit(address).path for each in seen)
            if (
                method == "GET"
                and address not in seen
                and alike < most_per_path
                and not re.match(skip, address)
            ):
                seen.add(address)
                queue.append(address)


class _Controls(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.templates, self.textarea, self.select = defaultdict(list), 0, None, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.templates += tag == "template"
        name, value = attrs.get("name"), attrs.get("value") or ""
        if self.templates:
            return
        if tag == "input" and attrs.get("type") in ("checkbox", "radio"):
            self.values[name] += [value or "on"] * ("checked" in attrs)
        elif tag == "input" and name:
            self.values[name].append(re.sub(r"[\r\n]", "", value))
        elif tag == "textarea":
            self.textarea = name
        elif tag == "select":
            self.select = name
        elif tag == "option" and self.select and ("selected" in attrs or not self.values[self.select]):
            self.values[self.select] = [value]

    def handle_data(self, data):
        if self.textarea:
            self.values[self.textarea].append(data.removeprefix("\n").replace("\n", "\r\n"))

    def handle_endtag(self, tag):
        self.templates -= tag == "template"
        self.textarea, self.select = None, None if tag == "select" else self.select


def filled_in(response):
    """What a browser would submit for the controls of a page, if they were left as they are."""
    controls = _Controls()
    controls.feed(response.text)
    return dict(controls.values)
