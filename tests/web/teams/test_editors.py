import re

import pytest

from agents_app.adapters.files.teams import write_team
from agents_app.engine.team.spec import AgentSpec, Limits, TeamSpec
from agents_app.models import Tool
from agents_app.runtime.teams import repository
from agents_app.web.teams.forms.agent import AgentForm
from agents_app.web.teams.forms.sections import SECTIONS
from agents_app.web.teams.forms.team import TeamForm
from tests.support.teams import agent, team, tool, workflow

MARKUP = '<img src=x onerror="alert(1)"></textarea></hx-partial>'


def notes(html, field):
    return re.search(rf'<div id="id_{field}_notes".*?</div>', html, re.DOTALL)[0]


def test_every_field_of_the_team_file_has_a_control(builder):
    draft = builder.draft
    in_a_section = [field for section in SECTIONS.values() for field in section.fields]
    # `skip_unmatched` is a choice of `default`, and `rule` edits the `delegation` of the agent's callers.
    of_an_agent = AgentSpec.model_fields.keys() - {"skip_unmatched"} | {"rule"}
    assert sorted(in_a_section) == sorted(of_an_agent)
    in_the_tools_box = {"tools", "tool"}
    assert AgentForm(draft, draft.agents[0]).fields.keys() == of_an_agent - in_the_tools_box
    of_the_team = {*TeamSpec.model_fields, *Limits.model_fields} - {
        "format",
        "limits",
        "agents",
        "tools",
        "skills",
    }
    assert TeamForm(draft).fields.keys() == of_the_team


def test_the_form_of_every_kind_of_agent_shows_all_that_is_set(open_builder):
    builder = open_builder(
        team(
            workflow("all", "sequential", "rounds", "both", "pick"),
            workflow("rounds", "loop", "writer", max_iterations=2),
            workflow("both", "parallel", "step"),
            agent("pick", kind="switch", state_key="now", cases={"a": "reader"}),
            agent("step", kind="tool", tool="look", arguments={"n": 1}),
            agent("writer", tools=["exit_loop"]),
            agent("reader"),
            tools=[tool("look")],
        )
    )
    for name in builder.draft.spec.agents_by_name:
        page = builder.get(builder.url_for(name, "agent", "role"))
        for field in builder.spec_of(name).model_dump(exclude_defaults=True):
            control = 'id="pick-tools"' if field in ("tool", "tools") else f'data-field="{field}"'
            assert control in page, (name, field)


def test_a_field_saves_itself_without_making_a_version(builder):
    html = builder.set("scout", "instruction", "Look.\r\n  Then report. ")
    assert builder.spec_of("scout").instruction == "Look.\n  Then report. "
    assert "1 change since v1" in html
    assert builder.draft.team.history().count() == 1


def test_references_follow_a_rename_and_the_address_stays(builder):
    address = builder.url_for("scout", "agent", "role")
    builder.set("scout", "name", "ranger")
    assert builder.spec_of("lead").sub_agents == ["ranger", "clerk"]
    assert builder.spec_of("clerk").agent_tools == ["ranger"]
    assert builder.url_for("ranger", "agent", "role") == address


@pytest.mark.parametrize(
    ("field", "tab", "typed", "message"),
    [
        ("name", "role", "two words", "Use up to 64 letters"),
        ("name", "role", "clerk", "already named"),
        ("output_schema", "data", "{type: object", "Line 1, column 2"),
    ],
)
def test_what_does_not_fit_is_kept_as_typed_beside_its_error(builder, field, tab, typed, message):
    before = builder.draft.document()
    builder.set("scout", field, typed, tab)
    reloaded = builder.get(builder.url_for("scout", "agent", tab))
    assert re.search(f'(value="|>\n){re.escape(typed)}', reloaded)
    assert message in notes(reloaded, field)
    assert builder.draft.document() == before
    assert "Not saved as a version" in builder.post(builder.url("save")).text


def test_fixing_a_field_clears_its_error(builder):
    builder.set("scout", "name", "two words")
    assert "v1, no changes" in builder.set("scout", "name", "scout")


def test_a_draft_that_breaks_a_rule_is_kept_and_the_rule_is_shown_at_its_field(builder):
    builder.post(builder.url("add"), {"name": "aide", "slot": "inside:scout", "role": "single_turn"})
    html = builder.set("aide", "mode", "chat")
    assert builder.spec_of("aide").mode is None
    assert "cannot take over the conversation" in notes(html, "mode")


def test_a_tab_that_has_not_seen_a_change_cannot_write_over_it(builder):
    seen = builder.draft.team.revision
    builder.set("scout", "description", "From the first tab.")
    late = builder.post(
        builder.url_for("scout", "agent", "role"), {"field": "description", "description": "Late."}, seen
    )
    assert late.status_code == 409
    assert late["Draft-Revision"] == str(builder.draft.team.revision)
    assert builder.spec_of("scout").description == "From the first tab."


def test_fields_that_another_kind_has_no_use_for_come_back_with_the_kind(builder):
    builder.set("scout", "kind", "loop")
    assert builder.spec_of("scout").tools == []
    builder.set("scout", "kind", "llm")
    assert builder.draft.equals(builder.draft.team.latest_version())


def test_ticking_a_shared_tool_copies_it_in_and_unticking_drops_the_copy(builder):
    Tool(definition=tool("ring", result="rung")).save()
    builder.post(builder.url_for("lead", "pick_tools"), {"tool": ["ring", "fetch_url"]})
    assert {each.name: each.result for each in builder.draft.spec.tools}["ring"] == "rung"
    builder.post(builder.url_for("lead", "detach_tool", "ring"))
    assert [each.name for each in builder.draft.spec.tools] == ["look"]


def test_a_changed_shared_tool_reaches_the_team_only_when_it_is_taken(builder):
    shared = Tool.objects.get(name="look")
    shared.definition["result"] = "newer"
    shared.save()
    assert "differs from the shared tool" in builder.get(builder.url("settings"))
    assert "<ins>newer</ins>" in builder.get(builder.url("update_tool", "look"))
    assert builder.draft.spec.tools[0].result == "look result"
    builder.post(builder.url("update_tool", "look"))
    assert builder.draft.spec.tools[0].result == "newer"


def test_a_tool_that_this_server_cannot_run_says_so(open_builder):
    builder = open_builder(team(agent("lead", tools=["gone"]), tools=[tool("gone", kind="python")]))
    assert "no Python function named “gone”" in builder.get(builder.url_for("lead", "agent", "tools"))


def test_starting_state_keeps_its_types_through_the_form(builder):
    rows = {"state-name": ["n", "text", " city ", ""], "state-value": ["3", '"3"', "東京", ""]}
    html = builder.post(builder.url("settings"), {"field": "state", **rows}).text
    assert builder.draft.spec.state == {"n": 3, "text": "3", "city": "東京"}
    assert 'value="&quot;3&quot;"' in html


@pytest.mark.parametrize(
    ("field", "typed", "message"),
    [("model_calls", "0", "greater than or equal to 1"), ("cost", "$5", "Enter a number")],
)
def test_an_invalid_limit_is_explained(builder, field, typed, message):
    html = builder.post(builder.url("settings"), {"field": field, field: typed}).text
    assert message in notes(html, field)
    assert builder.draft.spec.limits == Limits()


def test_a_team_cannot_take_the_name_of_another(builder):
    repository.store(team(agent("lead"), name="Other"))
    html = builder.post(builder.url("settings"), {"field": "name", "name": "Other"}).text
    assert "Another team is already named" in notes(html, "name")


def test_yaml_edits_the_same_draft_and_keeps_its_comments(builder):
    text = "# Mine\n" + write_team(builder.draft.document()).replace("The scout.", "Looks around.")
    builder.type_yaml(text.replace("\n", "\r\n"))
    assert builder.spec_of("scout").description == "Looks around."
    assert "# Mine\n" in builder.get(builder.url("source"))


def test_broken_yaml_is_kept_with_its_line_and_holds_other_changes_back(builder):
    before = builder.draft.document()
    html = builder.type_yaml("name: T\nroot: lead\nagents:\n  - name: lead\n    instructions: Hi\n")
    assert re.search(r"Line 5</button>.*Did you mean “instruction”", html)
    refused = builder.post(builder.url("add"), {"name": "aide", "slot": "inside:lead", "role": "task"})
    assert "Fix the YAML first" in refused.text
    assert "instructions: Hi" in builder.get(builder.url("builder"))
    assert builder.draft.document() == before
    assert "v1, no changes" in builder.post(builder.url("discard_source")).text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "- a list",
        "name: T\nroot: nobody\nagents: [{name: a, sub_agents: [a, ghost], tools: [nothing]}]",
        "name: T\nroot: a\nagents: [{name: a, sub_agents: [b]}, {name: b, sub_agents: [a]}]",
        "name: T\nroot: a\nagents: [{name: a, kind: switch, cases: {x: ghost}, instruction: Hi}]",
    ],
)
def test_every_page_opens_on_a_draft_that_makes_no_sense(builder, client, text):
    builder.type_yaml(text)
    views = [builder.url(view) for view in ("builder", "settings", "source", "versions", "export", "add")]
    for name in builder.draft.spec.agents_by_name:
        views.append(builder.url_for(name, "agent", "role"))
        views += [builder.url_for(name, view) for view in ("move", "remove")]
    assert {client.get(view, follow=True).status_code for view in ["/teams/", *views]} == {200}


def test_the_outline_nests_agents_as_deep_as_a_team_may_be(open_builder):
    chain = [agent(f"a{number}", sub_agents=[f"a{number + 1}"]) for number in range(197)]
    builder = open_builder(
        team(agent("lead", sub_agents=["a0", "last"]), *chain, agent("a197"), agent("last"))
    )
    outline = builder.get(builder.url("builder")).split('<ul class="tree">')[1]

    def depth(name):
        before = outline.split(f"<b>{name}</b>")[0]
        return before.count("<ul>") - before.count("</ul>")

    assert [depth(name) for name in ("lead", "a0", "a197", "last")] == [0, 1, 198, 1]


def test_the_preview_shows_the_prompt_and_the_tools_that_an_agent_is_sent(open_builder):
    builder = open_builder(
        team(
            agent("lead", instruction="Use {unit}.", sub_agents=["clerk"]),
            agent("clerk", "task"),
            state={"unit": "Kelvin"},
        )
    )
    lead = builder.get(builder.url("builder"))
    assert "<pre>Use Kelvin." in lead
    assert "<b>clerk</b>(request)" in lead
    assert "<b>finish_task</b>(result)" in builder.get(builder.url_for("clerk", "agent", "role"))


def test_text_stays_text_on_every_page(open_builder, client):
    lead = agent("lead", title=MARKUP, description=MARKUP, instruction=MARKUP, tools=["look"])
    builder = open_builder(
        team(
            lead, name=MARKUP, model=MARKUP, state={MARKUP: MARKUP}, tools=[tool("look", description=MARKUP)]
        )
    )
    views = [builder.url(view) for view in ("settings", "source")] + [builder.url("version", 1), "/teams/"]
    for view in [*views, builder.url_for("lead", "agent", "role")]:
        html = builder.get(view)
        assert "&lt;img" in html
        assert "<img" not in html
