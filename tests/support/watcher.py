"""A user on the session page, in the browser."""

import json

from playwright.sync_api import expect

# Attributes are sorted, and those that htmx keeps for itself are left out.
PANES = """() => {
  const isOurs = ({ name, value }) => value && name !== "data-htmx-powered";
  const plain = (node) => node.nodeType === Node.TEXT_NODE ? node.data.trim() : [
    node.localName,
    [...node.attributes].filter(isOurs).map(({ name, value }) => `${name}=${value.trim()}`).sort(),
    ...[...node.childNodes].map(plain).filter(Boolean),
  ];
  const panes = [...document.querySelectorAll("[data-pane]")];
  return Object.fromEntries(panes.map((pane) => [pane.dataset.pane, plain(pane)]));
}"""


class Watcher:
    def __init__(self, page, session):
        self.page, self.session = page, session
        self.timeline = page.get_by_role("group", name="Events")
        self.tree = page.get_by_role("region", name="Delegation")
        self.inspector = page.get_by_role("region", name="Inspector")
        self.box = page.get_by_label("Message", exact=True)
        self.dialog = page.get_by_role("dialog")
        self.view = page.locator("session-view")

    def open(self, query=""):
        self.page.goto(f"/sessions/{self.session.id}/{query}")
        expect(self.view).to_have_attribute("data-connection", "live")
        return self

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")
        expect(self.box).to_have_value("")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def reaches(self, seq):
        expect(self.view).to_have_attribute("data-at", str(seq))

    def assert_equals_a_fresh_load(self):
        self.session.settle()
        self.reaches(len(self.session.events()))
        fresh = self.page.context.new_page()
        fresh.route("**/session/index.js", lambda route: route.abort())  # the server's HTML as it came
        fresh.goto(self.page.url)
        live, loaded = (json.dumps(each.evaluate(PANES), indent=1) for each in (self.page, fresh))
        assert live == loaded
        fresh.close()
