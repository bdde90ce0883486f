"""Following every link of a server's pages, and reading what they offer."""

import re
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
