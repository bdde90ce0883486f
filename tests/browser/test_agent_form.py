import pytest
from playwright.sync_api import expect

from agents_app.adapters.files.teams import read_team
from tests.support.builder import BuilderPage
from tests.support.teams import agent, schema, team, tool, workflow

REVIEW = schema(verdict={"type": "string", "enum": ["pass", "revise"]})


@pytest.fixture
def builder(page, server, request):
    document = team(
        workflow("polish", "loop", "writer", "critic", "post", max_iterations=2),
        agent("writer", output_key="draft"),
        agent("critic", output_key="review", output_schema=REVIEW),
        agent("post", kind="tool", tool="send"),
        tools=[tool("send", schema(text="string"))],
        name=request.node.name,
        model="openai/any",
    )
    return BuilderPage.of(page, server.api("/teams", document)["id"])


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(builder, position):
    return read_team(builder.export()).document["agents"][position]


def test_a_loops_condition_and_result_are_picked_by_keyboard(builder, page):
    options = page.locator("#picker").get_by_role("option")
    builder.field("State key").press_sequentially("verd")
    expect(options).to_have_text(["review.verdict The answer of critic."])
    builder.settle()
    expect(builder.field("State key")).to_have_attribute("aria-expanded", "true")
    press(page, "ArrowDown", "Enter", "Tab")
    builder.settle()
    press(page, "ArrowDown")
    expect(options).to_contain_text(["pass", "revise"])
    press(page, "Enter", "Tab", "ArrowDown", "Escape")
    expect(options).to_have_count(0)
    page.keyboard.type("set_by_a_tool")
    loop = saved(builder, 0)
    assert (loop["until"], loop["result"]) == ({"key": "review.verdict", "equals": "pass"}, "set_by_a_tool")


def test_a_placeholder_is_completed_or_inserted_and_json_is_left_alone(builder, page):
    builder.open("critic")
    builder.field("Instruction").press_sequentially("Judge {dra")
    press(page, "Enter")
    page.keyboard.type(" as {\n} for ")
    page.get_by_role("button", name="Insert a value").click()
    page.get_by_role("option", name="session.message").click()
    expect(builder.field("Instruction")).to_have_value("Judge {draft} as {\n} for {session.message}")
    expect(builder.editor.locator("mark")).to_have_text(["{draft}", "{session.message}"])
    expect(page.locator("#sees")).to_contain_text("also shows it {draft} and {session.message}")


def test_a_tool_steps_argument_has_the_picker_too(builder, page):
    builder.open("post")
    page.get_by_role("button", name="Add a parameter").click()
    page.keyboard.type("text")
    press(page, "Tab")
    page.keyboard.type("{dr")
    press(page, "Enter")
    assert saved(builder, 3)["arguments"] == {"text": "{draft}"}


def test_a_section_stays_open_while_it_is_typed_in_and_its_summary_follows(builder, page):
    builder.open("writer")
    builder.unfold("Input and output")
    key = builder.field("Keep its answer in state as")
    key.fill("text")
    expect(builder.editor.get_by_text("writes text")).to_be_visible()
    expect(key).to_be_focused()
    builder.open("critic")
    expect(key).to_be_hidden()
    builder.open("writer")
    expect(key).to_be_visible()


def test_a_switchs_cases_follow_its_steps(page, server):
    route = agent("route", kind="switch", state_key="today", cases={"a": "first", "b": "second"})
    document = team(route, agent("first"), agent("second"), name="Cases", model="openai/any")
    builder = BuilderPage.of(page, server.api("/teams", document)["id"])
    builder.control("sub_agents").get_by_role("checkbox", name="first").uncheck()
    expect(builder.field("Name of the case")).to_have_count(1)
    expect(builder.field("Name of the case")).to_have_value("b")
    expect(builder.field("Choice for the case").get_by_role("option")).to_have_text(["Choose", "second"])


def test_opening_a_form_saves_nothing(builder, page):
    builder.open("critic")
    posted = []
    page.on("request", lambda request: request.method == "POST" and posted.append(request.post_data))
    page.reload()
    builder.field("Instruction").fill("Judge.")
    builder.settle()
    assert posted == ["field=instruction&instruction=Judge."]
