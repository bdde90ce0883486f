import pytest

from agents_app.models import Tool
from agents_app.runtime.teams import repository
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.teams import agent, team, tool, workflow

IN_THE_PICKER = {"HX-Request": "true", "Tool-Picker": "1"}


def test_a_tool_that_is_saved_in_the_picker_is_attached_and_that_can_be_undone(builder, client):
    saved = client.post("/tools/new/fixed/", {"name": "ring", "timeout": 5}, headers=IN_THE_PICKER)
    assert '"names": ["ring"]' in saved["HX-Trigger"]
    before = builder.draft.document()
    builder.post(builder.url_for("scout", "pick_tools"), {"saved": "ring"})
    assert (
        builder.spec_of("scout").tools == [each.name for each in builder.draft.spec.tools] == ["look", "ring"]
    )
    builder.post(builder.url("undo"))
    assert builder.draft.document() == before


def test_an_edit_updates_the_drafts_copy_but_attaching_keeps_it(builder, client):
    client.post("/tools/look/", {"timeout": 5, "require_confirmation": "on"}, headers=IN_THE_PICKER)
    builder.post(builder.url_for("lead", "pick_tools"), {"tool": "look"})
    assert not builder.draft.spec.tools[0].require_confirmation
    page = builder.post(builder.url_for("lead", "pick_tools"), {"saved": "look"}).text
    assert builder.draft.spec.tools[0].require_confirmation
    assert "needs approval" in page


@pytest.mark.parametrize("posted", [{}, {"tool": "nothing"}, {"tool": "exit_loop"}])
def test_only_what_is_offered_can_be_attached(builder, posted):
    assert "Choose a tool first" in builder.post(builder.url_for("lead", "pick_tools"), posted).text
    assert builder.spec_of("lead").tools == []


def test_a_step_has_one_tool(open_builder):
    steps = workflow("all", "sequential", "step"), agent("step", kind="tool", tool="look")
    builder = open_builder(team(*steps, tools=[tool("look")]))
    Tool(definition=tool("ring")).save()
    url = builder.url_for("step", "pick_tools")
    assert "A step runs one tool" in builder.post(url, {"saved": ["look", "ring"]}).text
    builder.post(url, {"tool": "ring"})
    assert (builder.spec_of("step").tool, [each.name for each in builder.draft.spec.tools]) == (
        "ring",
        ["ring"],
    )


def test_a_tool_whose_name_another_team_holds_gets_its_own_and_its_guards_follow(open_builder):
    def searching(name, url):
        guards = [{"at": "tool", "tool": "search", "matches": "x"}]
        tools = [{"name": "search", "kind": "http", "url": url, "secret_headers": ["X-Key"]}]
        return team(agent("lead", tools=["search"], guards=guards), tools=tools, name=name)

    repository.store(searching("First", "https://a.test"))
    builder = open_builder(searching("Second", "https://b.test"))
    url = builder.url_for("lead", "edit_tool", "search")
    assert "say whether they are one tool" in builder.get(url)
    assert "already a tool or an agent" in builder.post(url, {"name": "search"}).text
    builder.post(url, {"name": "find"})
    lead = builder.spec_of("lead")
    assert (lead.tools, lead.guards[0].tool) == (["find"], "find")
    assert {row.name: row.definition["url"] for row in Tool.objects.all()} == {
        "find": "https://b.test",
        "search": "https://a.test",
    }
    assert "Enter it under Tools, “find”" in Toolbox.load(builder.draft.spec).check("find")
