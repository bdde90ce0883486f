"""A whole team is built on the canvas, undone, redone and run, by mouse and by keyboard alone."""

import json
import re
import threading

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.builder import BuilderPage
from tests.support.hands import Keyboard, Mouse
from tests.support.teams import say, use

TOPICS = [f"topic {number}" for number in range(12)]
OUTLINE = [
    "steps",
    "sorter",
    "route",
    "desk",
    "refunds",
    "policy",
    "steps_2",
    "planner",
    "each",
    "researcher",
    "review",
    "writer",
    "critic",
]


class Author:
    """Someone who builds a team with one kind of input."""

    def __init__(self, builder, hands):
        self.builder, self.hands, self.page = builder, hands, builder.page

    def button(self, name):
        return self.page.locator("#canvas, #editor, .toolbar").get_by_role("button", name=name, exact=True)

    def add(self, plus, name, role, *, ticked=(), **boxes):
        dialog = self.builder.dialog
        self.hands.press(self.button(plus))
        self.hands.write(dialog.get_by_label("Name", exact=True), name)
        self.hands.tick(dialog.get_by_role("radio", name=re.compile(f"^{role}", re.I)).first)
        for label in ticked:
            self.hands.tick(dialog.get_by_label(label))
        for field, text in boxes.items():
            self.hands.write(dialog.locator(f"[name={field}]"), text)
        self.hands.press(dialog.get_by_role("button", name="Add", exact=True))
        expect(self.builder.node(name)).to_have_attribute("aria-current", "page")

    def unfold(self, title):
        self.hands.press(self.builder.editor.locator("details:not([open]) > summary", has_text=title))

    def write(self, label, text):
        self.hands.write(self.builder.field(label), text)
        self.builder.settle()

    def keep_answer_as(self, key):
        if not self.builder.field("Keep its answer in state as").is_visible():
            self.unfold("Input and output")
        self.write("Keep its answer in state as", key)

    def give_tool(self, name):
        self.hands.press(self.button("Add or create a tool"))
        self.hands.tick(self.builder.dialog.locator(f"[value={name}]"))
        self.hands.press(self.builder.dialog.get_by_role("button", name="Add the ticked tools"))
        expect(self.button(f"Remove {name}")).to_be_visible()

    def repeat(self, action):
        """Press Undo or Redo until it has no more steps."""
        button = self.page.locator(f"#{action}")
        while button.get_attribute("aria-disabled") is None:
            label = button.get_attribute("title")
            self.hands.press(button)
            expect(button).not_to_have_attribute("title", label)


def build(author, model):
    builder, hands = author.builder, author.hands
    author.write("Name", "sorter")
    author.keep_answer_as("kind")
    author.add("Add after sorter", "route", "Picks one", state_key="kind")

    author.add("Add a branch to route", "desk", "Agent", case="order")
    author.unfold("Guards and hooks")
    hands.press(author.button("Add a guard"))
    builder.page.keyboard.type("password")
    expect(builder.node("desk")).to_contain_text("1 guard")
    author.add("Add a delegate to desk", "refunds", "May ask", description="Arranges a refund for an order.")
    author.unfold("Approval")
    hands.tick(builder.field("Wait for my approval before it starts"))
    expect(builder.node("refunds")).to_contain_text("needs approval")
    author.add("Add a delegate to desk", "policy", "Answers once", description="Knows the terms of sale.")
    author.unfold("Rules that desk sets")
    hands.tick(builder.field("Must run before any answer"))
    expect(builder.node("policy")).to_contain_text("required")

    author.add("Add a branch to route", "planner", "Agent", ticked=["It runs for anything else"])
    author.keep_answer_as("plan")
    author.add("Add after planner", "each", "For each", items="plan.topics")
    author.keep_answer_as("findings")
    author.add("Add a step to each", "researcher", "Agent")
    author.add("Add after each", "review", "Repeats")
    author.add("Add a step to review", "critic", "Agent")
    author.give_tool("exit_loop")
    author.add("Add after critic", "writer", "Agent")
    author.write("Instruction", "Sum up {findings}")

    if isinstance(hands, Mouse):
        hands.drag(builder.node("writer"), author.button("Add before critic"))
    else:
        hands.press(builder.head.get_by_role("button", name="Outline"))
        hands.press(builder.outline.get_by_role("button", name="Move writer"))
        hands.select(builder.dialog.get_by_label("Where to?"), "Before critic")
        hands.press(builder.dialog.get_by_role("button", name="Move"))
    expect(builder.outline.locator(".tree b")).to_have_text(OUTLINE)

    hands.press(builder.head.get_by_role("button", name="Canvas"))
    hands.press(builder.head.get_by_role("link", name="Team settings"))
    hands.select(builder.field("Default model"), "Another LiteLLM model…")
    author.write("LiteLLM model string", model)


def script(hold):
    def reply(request):
        system, *rest = (str(message["content"]) for message in request["messages"])
        match re.search(r'You are the agent "(\w+)"', system)[1]:
            case "sorter":
                return say("question")
            case "planner":
                return say(json.dumps({"topics": TOPICS}))
            case "researcher":
                return say("A finding.", **({} if rest[-1] in TOPICS[:5] else {"hold": hold}))
            case "writer":
                return say(f"I read {system.count('A finding.')} findings.")
        return use("exit_loop")

    return reply


@pytest.mark.parametrize("hands", [Mouse, Keyboard])
def test_a_team_is_built_undone_redone_and_run(page, provider, hands):
    model, hold = f"built-by-{hands.__name__}", threading.Event()
    provider.scripts[model] = script(hold)
    builder = BuilderPage.blank(page, model)
    author = Author(builder, hands(page))

    def draft():
        return yaml.safe_load(page.request.get(page.locator("a[download]").get_attribute("href")).text())

    blank = draft()
    build(author, f"openai/{model}")
    built = draft()
    expect(builder.head.locator(".tag")).to_have_count(0)
    author.repeat("undo")
    expect(page.locator("#canvas [data-agent]")).to_have_text([re.compile("^lead")])
    assert draft() == blank
    page.reload()
    author.repeat("redo")
    assert draft() == built

    tab = page.get_by_role("tab", name="Try it")
    if hands is Mouse:
        tab.click()
    else:
        author.hands.press(page.get_by_role("tab", name="Edit"))
        page.keyboard.press("ArrowRight")
    author.hands.write(page.get_by_label("Message to try"), "How are bridges built?")
    author.hands.press(page.locator("#trial-form").get_by_role("button", name="Send"))
    expect(builder.node("researcher")).to_have_attribute("data-progress", "5 of 12")
    expect(builder.node("researcher")).to_have_attribute("data-status", "busy")
    expect(builder.node("planner")).to_have_attribute("data-status", "done")
    expect(page.locator("#canvas [data-follows=desk][data-status]")).to_have_count(0)
    expect(tab).to_contain_text("running")
    hold.set()
    expect(page.locator("#try")).to_contain_text("I read 12 findings.")
    expect(builder.node("steps")).to_have_attribute("data-status", "done")
