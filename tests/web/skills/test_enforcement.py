"""What the pages say is enforced, and what is not."""

import re

import pytest
from django.urls import reverse

from agents_app.adapters.skills import patterns, reading
from agents_app.engine.skills.package import Rules
from agents_app.runtime.skills import pins, registry
from agents_app.runtime.teams import repository
from agents_app.web.skills.enforcement import Enforcement
from tests.support.session_pages import text_of
from tests.support.skills import carry, encoded, files
from tests.support.teams import agent, schema, team, tool

BOTH = {"preload": True, "strict": True}
CHECKED = {"output": {"schema": schema(total="number")}}
ASK = {"name": "ask", "collect": schema(to="string")}
DRAFT = {"name": "draft", "collect": schema(to="string"), "confirm": True}
BARE = {"name": "draft", "confirm": True}
SEND = {"name": "send", "tools": ["post"]}
OPTIONAL = {**DRAFT, "collect": {**schema(to="string", cc="string"), "required": ["to"]}}

GAPS = [
    ({}, {}),
    (BOTH | CHECKED, {}),
    (BOTH | {"phases": [ASK, DRAFT, SEND]}, {}),
    (CHECKED, {"id_preload": "escapes the checks of its answer", "id_strict": "cannot ask you first"}),
    ({"phases": [DRAFT, SEND]}, {"id_preload": "Locked tools stay locked", "id_strict": "can answer before"}),
    (BOTH | {"phases": [BARE, SEND]}, {"id_phase0-fields": "names no argument of post"}),
    (BOTH | {"phases": [OPTIONAL, SEND]}, {"id_phase0-fields": "does not require “cc”"}),
    (BOTH | {"phases": [ASK]}, {"id_phase0-confirm": "could make them up"}),
    (BOTH | {"phases": [SEND]}, {"id_phase0-tools": "can use post at once"}),
    (BOTH | {"phases": [DRAFT]}, {"add-phase": "No tool waits"}),
    (BOTH | {"phases": [DRAFT, {"name": "send"}]}, {"id_phase1-tools": "No tool waits"}),
]


def store(rules, name="mail"):
    return registry.store(reading.read(encoded(files(name, rules))).skill).version.skill


@pytest.mark.django_db
@pytest.mark.parametrize(("rules", "expected"), GAPS)
def test_each_gap_is_named_and_links_to_a_control_on_the_rules_tab(client, rules, expected):
    gaps = Enforcement(Rules.model_validate(rules)).gaps
    assert [gap.control for gap in gaps] == list(expected)
    row = store(rules)
    address = reverse("skills:rules", args=[row.pk])
    tab, first = client.get(address).text, client.get(reverse("skills:detail", args=[row.pk])).text
    for control, words in expected.items():
        assert all(part in tab for part in (words, f'href="#{control}"', f'id="{control}"'))
        assert all(part in first for part in (words, f'href="{address}#{control}"'))
    assert re.findall(r"(\d+) gap", client.get("/skills/").text) == ([str(len(gaps))] if gaps else [])


def test_a_checkpoint_is_said_to_bind_only_required_fields_that_the_tool_has():
    def bound(phase, **arguments):
        said = Enforcement(Rules.model_validate({"phases": [phase, SEND]}), arguments=arguments).guarantees
        return [text.partition(".")[0] for text in said if "gets the approved" in text]

    assert bound(OPTIONAL, post=["to", "cc"]) == ["post then gets the approved “to”"]
    assert bound(BARE) == bound(DRAFT, post=["address"]) == []


def test_the_starters_leave_no_gap_but_that_a_model_could_invent_an_interviews_answers():
    starters = {pattern: Enforcement(patterns.starter(pattern).rules) for pattern in patterns.PATTERNS}
    gaps = [(pattern, gap.remedy) for pattern, each in starters.items() for gap in each.gaps]
    assert gaps == [("inversion", "Add a checkpoint")]


@pytest.mark.django_db
def test_the_builder_speaks_of_the_pinned_version_and_of_this_agent_and_its_tools(client):
    store({"phases": [DRAFT, SEND]})
    holders = [
        agent(name, mode, skills=["mail"], tools=["post"])
        for name, mode in [("clerk", None), ("aide", "task")]
    ]
    lead = agent("boss", sub_agents=["clerk", "aide"])
    saved = repository.store(
        team(lead, *holders, tools=[tool("post", schema(to="string", body="string"))])
    ).team
    store(BOTH | {"phases": [DRAFT, SEND]})
    clerk, aide = (
        text_of(
            client.get(reverse("teams:agent", args=[saved.pk, saved.agents.get(name=name).pk, "tools"])).text
        )
        for name in ("clerk", "aide")
    )
    for words in ("never loads the skill", "does not require “body”", "post then gets the approved “to”."):
        assert (words in clerk, words in aide) == (True, True), words
    assert ("can answer before" in clerk, "can answer before" in aide) == (True, False)


@pytest.mark.django_db
def test_a_team_is_warned_of_a_preloaded_skill_that_would_hold_the_agents_other_work():
    def messages(rules, **fields):
        skills = [carry(files("mail", rules)), carry(files("tax", description="Reclaims sales duty."))]
        document = team(agent("clerk", skills=["mail", "tax"], **fields), skills=skills)
        return [issue.message for issue in pins.check(document).issues]

    assert messages({"preload": True}) == messages(CHECKED) == []
    [warning] = messages(BOTH | CHECKED)
    assert "also hold when the agent works with another skill" in warning


@pytest.mark.django_db
def test_an_agent_that_cannot_ask_may_have_a_checkpoint_with_fields_but_no_interview():
    def errors(phase):
        agents = agent("boss", sub_agents=["aide"]), agent("aide", "single_turn", skills=["mail"])
        return pins.check(team(*agents, skills=[carry(files("mail", {"phases": [phase]}))])).errors

    assert (len(errors(DRAFT)), len(errors(ASK))) == (0, 1)


@pytest.mark.django_db
def test_the_builder_says_when_another_skill_can_lift_a_lock(client):
    store({"phases": [DRAFT, SEND]})
    store({"phases": [SEND]}, "memo")
    saved = repository.store(
        team(agent("clerk", skills=["mail", "memo"], tools=["post"]), tools=[tool("post")])
    ).team
    page = client.get(reverse("teams:agent", args=[saved.pk, saved.agents.get().pk, "tools"])).text
    assert "cannot use post before “send”, unless its skill memo unlocks it." in page
