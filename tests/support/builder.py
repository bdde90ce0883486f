"""The builder, driven as a person drives it."""

import re

from playwright.sync_api import expect


class BuilderPage:
    def __init__(self, page):
        self.page = page
        self.editor, self.outline = page.locator("#editor"), page.locator("#outline")
        self.head, self.dialog = page.locator("#builder-head"), page.locator("#dialog")

    @classmethod
    def of(cls, page, team_id):
        page.goto(f"/teams/{team_id}/")
        return cls(page)

    @classmethod
    def blank(cls, page, name):
        page.goto("/teams/")
        page.get_by_role("link", name="New team").click()
        page.get_by_label("Name", exact=True).fill(name)
        page.get_by_role("button", name="Create the team").click()
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        page.wait_for_load_state()  # The heading shows before the page's scripts have run.
        return cls(page)

    def field(self, label):
        return self.page.locator("#editor, #yaml").get_by_label(label, exact=True)

    def node(self, name):
        return self.page.locator(f"#canvas [data-agent={name}]")

    def control(self, name):
        """All of one field: its label, its inputs and its problems."""
        return self.editor.locator(f"[data-field={name}]")

    def show(self, view):
        """Switch to "Canvas" or "Outline"."""
        self.head.get_by_text(view, exact=True).click()
        expect(self.page.locator(f"#{view.lower()}")).to_be_visible()

    def show_side(self, tab):
        """Switch to "Edit", "Try it" or "What it is sent"."""
        self.page.get_by_role("tab", name=tab).click()

    def open(self, name):
        if name == "Team settings":
            return self._follow(self.head.get_by_role("link", name=name))
        self.show("Outline")
        return self._follow(
            self.outline.get_by_role("link").filter(has=self.page.get_by_text(name, exact=True))
        )

    def unfold(self, title):
        """Open a folded section of the agent's form, unless it is open."""
        section = self.editor.locator("details").filter(has=self.page.get_by_text(title, exact=True))
        if section.get_attribute("open") is None:
            section.locator("summary").click()

    def open_yaml(self):
        self._follow(self.head.get_by_role("link", name="YAML"))

    def add(self, name, role, under=None):
        self.show("Outline")
        self.page.get_by_role("button", name="Add an agent").click()
        self.dialog.get_by_label("Name", exact=True).fill(name)
        where = self.dialog.get_by_label("Where", exact=True)
        if under and where.input_value() != f"inside:{under}":
            where.select_option(f"inside:{under}")
            expect(self.dialog.locator("option[selected]").first).to_have_attribute(
                "value", f"inside:{under}"
            )
        self.dialog.get_by_role("radio", name=re.compile(f"^{role}", re.I)).check()
        self.dialog.get_by_role("button", name="Add", exact=True).click()
        expect(self.field("Name")).to_have_value(name)

    def type_model(self, model):
        if self.editor.locator(".folds").count():
            self.unfold("Model")
        self.control("model").get_by_role("combobox").select_option(label="Another LiteLLM model…")
        self.field("LiteLLM model string").fill(model)

    def settle(self):
        expect(self.page.locator("#saving")).to_be_empty()

    def save(self, number):
        self.head.get_by_role("button", name=f"Save as v{number}").click()
        expect(self.head).to_contain_text(f"v{number}, no changes")

    def export(self):
        with self.page.expect_download() as download:
            self.head.get_by_role("link", name="Export").click()
        return download.value.path().read_text()

    def _follow(self, link):
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
