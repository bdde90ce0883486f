"""An agent's form: its sections, the fields of workflows, its pickers and its preview."""

import re
from html import unescape

import pytest

from agents_app.engine.team.spec import Until
from agents_app.runtime.teams import examples
from tests.support.session_pages import text_of
from tests.support.simulation import Simulation
from tests.support.teams import agent, say, schema, team, workflow

TICKET = schema(kind={"type": "string", "enum": ["order", "other"]}, urgent="boolean", parts="array")


@pytest.fixture
def builder(open_builder):
    return open_builder(
        team(
            workflow("flow", "sequential", "sorter", "route", "each", "polish"),
            agent("sorter", "single_turn", output_key="ticket", output_schema=TICKET),
            agent("route", kind="switch", state_key="ticket.kind", cases={"order": "desk"}, default="guide"),
            agent(
                "desk", sub_agents=["refunds", "billing"], delegation={"rules": {"refunds": {"max_steps": 6}}}
            ),
            agent("refunds", "task", output_schema=schema(refund_id="string")),
            agent("billing"),
            agent("guide"),
            workflow("each", "for_each", "packer", items="ticket.parts"),
            agent(
                "packer", instruction="Pack {item} of {ticket.kind} for {session.message} in {unit}, {today}."
            ),
            workflow("polish", "loop", "writer", max_iterations=2),
            agent("writer", output_key="draft"),
            state={"unit": "kg", "items": [1]},
            model="openai/any",
        )
    )


def form(builder, name, section="role"):
    return builder.get(builder.url_for(name, "agent", section)).split('agent-form">')[1]


def folds(html):
    """The text of each folded section's summary, and whether the section is open."""
    found = re.findall(r'(?s)<details id="section-[^>]*class="fold"([^>]*)>\s*<summary>(.*?)</summary>', html)
    return {text_of(summary).strip(): "open" in attributes for attributes, summary in found}


def unfolded(html):
    return re.findall(r'data-field="(\w+)"', html.split('class="folds"')[0])


def offered(html, name):
    options = re.search(rf'(?s)<datalist id="suggested-{name}">(.*?)</datalist>', html)[1]
    return dict(re.findall(r'value="(.*?)" label="(.*?)"', options))


def test_a_folded_section_sums_itself_up(builder):
    assert folds(form(builder, "refunds")) == {
        "Input and output returns refund_id": False,
        "Rules that desk sets for it at most 6 model calls": False,
        "Delegation none": False,
        "Approval not needed": False,
        "Guards and hooks none": False,
        "Model the team’s: openai/any": False,
        "Display name and kind llm": False,
    }


@pytest.mark.parametrize(
    ("section", "title"), [("data", "Input"), ("delegation", "Delegation"), ("guards", "Guards")]
)
def test_the_address_of_a_section_opens_it(builder, section, title):
    [opened] = [text for text, is_open in folds(form(builder, "desk", section)).items() if is_open]
    assert opened.startswith(title)


def test_a_section_with_an_error_opens_itself(builder):
    builder.set("refunds", "output_schema", "{oops")
    [opened] = [text for text, is_open in folds(form(builder, "refunds")).items() if is_open]
    assert opened.startswith("Input and output has a problem")


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("refunds", "When should desk delegate to it?"),
        ("billing", "When should desk hand over to it?"),
        ("writer", "What does it do?"),
    ],
)
def test_the_description_is_worded_for_the_agents_place(builder, name, label):
    assert f">{label}</label>" in form(builder, name)


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("route", ["state_key", "cases", "default"]),
        ("each", ["items", "concurrency", "max_items", "output_key"]),
        ("polish", ["max_iterations", "until", "result"]),
    ],
)
def test_a_workflow_starts_with_its_own_settings_and_its_steps(builder, name, first):
    html = form(builder, name)
    assert unfolded(html) == ["name", *first, "sub_agents", "description", "mode"]
    assert "<legend>Steps</legend>" in html
    address = re.search(r'id="add-inside"[^>]*hx-get="(.*?)"', html)[1]
    builder.post(address, {"name": "added", "role": "single_turn", "case": "new"})
    assert builder.spec_of("added")


@pytest.mark.parametrize(
    ("choice", "status", "answers"), [("guide", "idle", 1), ("/", "idle", 0), ("", "failed", 0)]
)
def test_each_choice_for_anything_else_does_what_it_says(builder, choice, status, answers):
    builder.set("route", "default", "/")
    html = builder.set("route", "default", choice)
    label = {"guide": "Run guide", "/": "Run nothing", "": "Fail the turn"}[choice]
    assert f" selected>{label}</option>" in html
    assert builder.spec_of("route").members == ["desk", "guide"]
    assert ("o case leads to “guide”" in html) == (choice != "guide")
    ticket = say('{"kind": "other", "urgent": false, "parts": []}')
    scripts = {"sorter": [ticket], "guide": [say("Hello.")], "writer": [say("Text.")] * 2}
    run = Simulation(builder.draft.document(), scripts).say("Hi")
    assert (run.status, len(run.requests["guide"])) == (status, answers)


@pytest.mark.parametrize(
    ("above", "label"),
    [
        (workflow("top", "for_each", "route", items="today"), "Fail the item"),
        (agent("top", agent_tools=["route"]), "Fail, and tell top"),
    ],
)
def test_a_failure_that_stops_short_of_the_turn_is_called_what_it_is(open_builder, above, label):
    route = agent("route", kind="switch", state_key="today", cases={"a": "step"})
    assert f" selected>{label}</option>" in form(open_builder(team(above, route, agent("step"))), "route")


def test_unticking_a_switchs_step_removes_its_cases(builder):
    builder.set("route", "sub_agents", ["guide"])
    assert (builder.spec_of("route").cases, builder.spec_of("route").members) == ({}, ["guide"])


def set_until(builder, key, equals):
    typed = {"field": "until", "until_key": key, "until_equals": equals}
    return builder.post(builder.url_for("polish", "agent", "role"), typed).text


@pytest.mark.parametrize(("typed", "value"), [(" pass ", "pass"), ("true", True), ("0", 0), ('"3"', "3")])
def test_a_loops_condition_keeps_its_type_and_can_be_cleared(builder, typed, value):
    html = set_until(builder, " ticket.kind ", typed)
    assert builder.spec_of("polish").until == Until(key="ticket.kind", equals=value)
    assert unescape(re.search(r'name="until_equals" value="(.*?)"', html)[1]) == typed.strip()
    assert "v1, no changes" in set_until(builder, "", "")


def test_half_a_condition_is_kept_and_its_values_are_offered(builder):
    html = set_until(builder, "ticket.urgent", "")
    assert "Give the value of “ticket.urgent”" in html
    assert 'name="until_key" value="ticket.urgent"' in html
    assert list(offered(html, "values")) == ["true", "false"]
    assert builder.spec_of("polish").until is None


def test_the_pickers_offer_what_fits_and_any_other_text_is_accepted(builder):
    assert list(offered(form(builder, "route"), "values")) == ["order", "other"]
    assert offered(form(builder, "packer"), "paths")["item"] == "The item of each."
    assert "item" not in offered(form(builder, "writer"), "paths")
    lists = offered(form(builder, "each"), "lists")
    assert (lists["ticket.parts"], lists["items"]) == ("The answer of sorter.", "The starting state.")
    assert not {"ticket.kind", "today"} & lists.keys()
    builder.set("each", "items", "set.by.a.tool")
    assert builder.spec_of("each").items == "set.by.a.tool"


def test_a_time_zone_is_offered_and_a_wrong_one_is_explained(builder):
    html = builder.post(builder.url("settings"), {"field": "timezone", "timezone": "Europe/Olso"}).text
    assert "Europe/Oslo" in offered(html, "zones")
    assert 'class="bad"' in html.split('id="id_timezone_notes"')[1].split("</div>")[0]


def test_the_preview_of_an_items_step_is_what_a_run_sends(builder):
    shown = unescape(re.search(r"(?s)<pre>(Pack .*?)</pre>", form(builder, "packer"))[1])
    instruction, _, rest = shown.partition("\n\n")
    assert re.fullmatch(
        r"Pack ‹item: the item of each› of ‹ticket.kind: the answer of sorter› "
        r"for ‹session.message: the message that began the turn› in kg, \w+day [\d-]{10}\.",
        instruction,
    )
    ticket = say('{"kind": "other", "urgent": false, "parts": ["lid"]}')
    run = Simulation(builder.draft.document(), lambda request: ticket).say("Hi")
    assert run.requests["packer"][0].system.partition("\n\n")[2] == rest


def test_the_form_says_what_a_branch_sees(builder):
    html = builder.set("guide", "mode", "single_turn")
    assert "<p>The user’s message, followed by the answer of sorter." in html


@pytest.mark.parametrize("name", examples.STARTERS)
def test_a_new_team_from_a_pattern_can_be_saved_as_it_is(builder, client, monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key")
    assert f'name="start" value="{name}"' in client.get("/teams/new/").text
    builder.id = int(client.post("/teams/new/", {"start": name}).url.split("/")[2])
    assert builder.draft.spec.model.startswith("openai/")
    assert builder.draft.issues() == []
    assert "v1, no changes" in builder.post(builder.url("save")).text
