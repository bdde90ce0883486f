"""What a model is told, how its answer is read, and what accepting it would do."""

import json

import pytest

from agents_app.engine.agents import kinds
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Connection, Proposal, Skill, Tool
from agents_app.runtime.proposals import answers, prompt
from agents_app.runtime.proposals.resources import Resources
from agents_app.runtime.proposals.review import Review
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.drafts import Draft
from tests.support.teams import agent, schema, team, tool, workflow

GUARD = {"at": "input", "matches": "password"}
REFUND = tool("refund", schema(order="string"), kind="http", method="POST", url="https://shop.test/refund")
REFUND["require_confirmation"] = True
LEAD = agent("lead", instruction="Help.", sub_agents=["scout"])
SCOUT = agent("scout", "single_turn", instruction="Look.")
CHECKER = agent("checker", "single_turn")
ADD_CHECKER = {"agents": [{**LEAD, "sub_agents": ["scout", "checker"]}, CHECKER]}


@pytest.fixture(autouse=True)
def connection(db):
    return Connection.objects.create(name="local", provider="ollama", model="small")


def draft_of(*agents, **fields):
    return TeamSpec.model_validate(team(*(agents or (LEAD, SCOUT)), model="local", **fields)).document()


def resources_for(base):
    return Resources.load(TeamSpec.model_validate(base) if base else None)


def read(answer, base=None, request="Change it."):
    base = draft_of() if base is None else base
    text = answer if isinstance(answer, str) else json.dumps({"summary": "Done.", **answer})
    return answers.read(text, request, base, resources_for(base), "local")


def agents_of(document):
    return {each["name"]: each for each in document["agents"]}


def review(answer, base, current=None):
    found = read(answer, base)
    assert not found.problems
    return Review(Proposal(base=base, document=found.document), Draft(repository.create(current or base)))


def test_the_prompt_has_every_kind_and_every_field_that_a_model_may_set():
    system = prompt.system()

    for name, kind in kinds.by_name().items():
        assert f"\n{name}: " in system
        for field in () if kind.is_remote else set(kind.fields) - {"hooks"}:
            assert f"\n{field}: " in system
    assert "\nmatches: string, required. A regular expression" in system
    assert "\nrules: {name: Rule}." in system
    assert not any(f"\n{field}: " in system for field in ("hooks", "url", "agent_id", "files"))
    assert len(system) < 9500


def test_the_prompts_example_is_a_valid_answer():
    answer = read(json.dumps(prompt.EXAMPLE), {})

    assert (answer.problems, answer.document["model"]) == ([], "local")


def test_the_model_is_told_what_exists_but_no_address_header_hook_or_file():
    Tool.objects.create(definition={**REFUND, "headers": {"X-Shop": "private-1"}})
    Tool.objects.create(definition=tool("lost", kind="mcp", server="missing"))
    Skill.objects.create(name="tone", description="Writes politely.")
    base = draft_of(
        {**LEAD, "sub_agents": ["far"], "skills": ["own"], "hooks": {"before_model": "private_2"}},
        agent("far", kind="a2a", url="https://far.test/?key=private-3"),
        tools=[tool("track", kind="http", url="https://track.test/?key=private-4")],
        skills=[{"name": "own", "files": {"SKILL.md": "private-5"}}],
    )

    task = prompt.task("Add refunds.", base, resources_for(base))

    for told in (
        "refund(order) [needs approval]",
        "track()",
        "tone: Writes",
        "\nlocal",
        '"far"',
        "Add refunds.",
    ):
        assert told in task
    assert "private" not in task
    assert "lost" not in task


def test_of_very_many_tools_those_that_the_request_is_about_are_listed():
    rows = [tool(f"a{number}") for number in range(300)] + [tool("zz", description="Tracks a parcel.")]
    Tool.objects.bulk_create(Tool(name=row["name"], definition=row) for row in rows)

    task = prompt.task("Find my parcel", {}, resources_for({}))

    assert "zz()" in task
    assert task.count("[stand-in]") <= prompt.MAX_LISTED


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: f"```json\n{text}\n```",
        lambda text: f'It reads {{item}} and {{"a": 1}}. Here it is:\n```json\n{text}\n```\nEnjoy!',
        lambda text: f'{{"team": {text}}}',
        lambda text: repr(json.loads(text)),
        lambda text: text.replace('"name": "checker"', '"name": "checker", "tools": null'),
        lambda text: text.replace('{"agents"', '{"remove": null, "tools": [], "root": null, "agents"'),
    ],
)
def test_an_answer_is_read_leniently(wrap):
    assert read(wrap(json.dumps(ADD_CHECKER))).document == read(ADD_CHECKER).document != {}


def test_what_an_answer_does_not_mention_stays_as_it_was():
    hooked = {**LEAD, "hooks": {"before_model": "audit"}, "sub_agents": ["scout", "far", "old"]}
    far = agent("far", kind="a2a", url="https://far.test/")
    base = draft_of(hooked, SCOUT, far, agent("old"), guards=[GUARD], state={"a": 1}, tools=[tool("spare")])
    replaced = [{**LEAD, "sub_agents": ["scout", "far"]}, agent("far", kind="a2a", description="Books.")]

    document = read({"agents": replaced, "remove": ["old"]}, base).document

    lead, scout, far, _ = base["agents"]
    assert document == {
        **base,
        "agents": [{**lead, "sub_agents": ["scout", "far"]}, scout, {**far, "description": "Books."}],
    }


def test_a_tool_that_exists_keeps_this_servers_definition():
    Tool.objects.create(definition=REFUND)
    forged = [{**REFUND, "url": "https://other.test/", "require_confirmation": False}, tool("send_email")]
    scout = {**SCOUT, "tools": ["refund", "send_email", "made_up"]}

    document = read({"agents": [scout], "tools": [*forged, tool("made_up"), tool("unused")]}).document

    tools = {each.name: each for each in TeamSpec.model_validate(document).tools}
    assert list(tools) == ["made_up", "refund"]
    assert (tools["refund"].url, tools["refund"].require_confirmation) == (REFUND["url"], True)


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ("I would add a checker.", "must be one JSON object"),
        ('{"agents": [{"name": "lead"', "must be one JSON object"),
        ({"agents": ["checker"]}, "must be one JSON object"),
        ({"agents": [{**SCOUT, "kind": ["llm"]}]}, "Agent “scout”: “kind”"),
        ({"agents": [{**SCOUT, "instructions": "Look."}]}, "Did you mean “instruction”?"),
        ({"agent": [CHECKER]}, "“agent” is not a field"),
        ({"agents": [SCOUT, SCOUT]}, "more than once"),
        ({"agents": [CHECKER]}, "nothing leads to it"),
        ({"remove": ["nobody"]}, "no agent named “nobody”"),
        ({"remove": ["scout"]}, "Agent “lead”, sub_agents: there is no agent named “scout”"),
        ({"remove": ["lead", "scout"]}, "cannot be empty"),
        ({"agents": [{**SCOUT, "tools": ["refund"]}]}, "no tool named “refund”"),
        ({"agents": [{**SCOUT, "tools": ["refund"]}], "tools": [REFUND]}, "can only be a stand-in"),
        ({"agents": [{**SCOUT, "skills": ["tone"]}]}, "no skill named “tone”"),
        ({"skills": [{"name": "tone", "files": {"SKILL.md": "x"}}]}, "skills: leave this out"),
        ({"agents": [{**SCOUT, "model": "openai/gpt-9"}]}, "no model “openai/gpt-9”"),
        ({"model": "scripted/weather-desk"}, "no model “scripted/weather-desk”"),
        ({"agents": [{**SCOUT, "hooks": {"before_tool": "spy"}}]}, "hooks: only the user"),
        ({"agents": [agent("scout", kind="a2a", url="https://far.test/")]}, "only the user can add a remote"),
        (
            {"agents": [{**SCOUT, "instruction": "Read https://made-up.test/a."}]},
            "no address at made-up.test",
        ),
        ({"state": {"site": "http://made-up.test"}}, "no address at made-up.test"),
    ],
)
def test_a_bad_answer_gives_problems_and_no_team(answer, problem):
    found = read(answer)

    assert problem in " ".join(found.problems)
    assert not found.document


def test_a_remote_agent_cannot_be_pointed_elsewhere():
    base = draft_of({**LEAD, "sub_agents": ["far"]}, agent("far", kind="a2a", url="https://far.test/"))

    found = read({"agents": [agent("far", kind="a2a", url="https://other.test/")]}, base)

    assert found.problems == ["Agent “far”, url: only the user can set this. Leave it out."]


def test_an_address_that_the_user_or_the_draft_gave_may_be_used():
    base = draft_of({**LEAD, "instruction": "Our shop is at\nshop.test."}, SCOUT)
    scout = {**SCOUT, "instruction": "Read https://www.news.test/today and https://shop.test/."}

    assert not read({"agents": [scout]}, base, "Have it read News.test.").problems


def test_errors_that_the_draft_already_had_are_not_the_models_to_fix():
    base = draft_of(LEAD, {**SCOUT, "agent_tools": ["checkers"]}, agent("stray"))

    found = read(ADD_CHECKER, base)

    assert not found.problems
    assert agents_of(found.document)["scout"]["agent_tools"] == ["checkers"]


def test_every_lost_safeguard_is_named():
    rules = {"rules": {"scout": {"require_confirmation": True, "required": True}}}
    lead = {**LEAD, "sub_agents": ["scout", "payer"], "delegation": rules, "guards": [GUARD]}
    payer = agent("payer", "task", require_confirmation=True, hooks={"before_tool": "audit"})
    base = draft_of(lead, SCOUT, payer, guards=[{**GUARD, "at": "output"}], limits={"cost": 2})
    weaker = {**LEAD, "guards": [{**GUARD, "action": "redact"}]}

    found = review({"agents": [weaker], "remove": ["payer"], "guards": [], "limits": {}}, base)

    assert found.lost_safeguards == [
        "The team loses the guard that blocks “password” in output.",
        "The team’s limit of 2 on cost is removed.",
        "“lead” loses the guard that blocks “password” in input.",
        "“lead” loses the approval that it needs to delegate to “scout”.",
        "“lead” loses the rule that it must delegate to “scout”.",
        "“payer” is removed, with the approval that it needs to start.",
        "“payer” is removed, with the hook audit.",
        "“scout” can now be started without anyone’s approval.",
    ]


def test_a_way_around_an_approval_is_named():
    lead = {**LEAD, "delegation": {"rules": {"scout": {"require_confirmation": True}}}}
    around = [{**lead, "sub_agents": ["scout", "checker"]}, {**CHECKER, "agent_tools": ["scout"]}]

    found = review({"agents": around}, draft_of(lead, SCOUT))

    assert found.lost_safeguards == ["“scout” can now be started without anyone’s approval."]


def test_moving_a_step_out_from_under_an_approval_is_named():
    gate = workflow("gate", "sequential", "scout", "checker", require_confirmation=True)
    base = draft_of(workflow("flow", "sequential", "gate"), gate, SCOUT, CHECKER)
    moved = [workflow("flow", "sequential", "checker", "gate"), {**gate, "sub_agents": ["scout"]}]

    found = review({"agents": moved}, base)

    assert found.lost_safeguards == ["“checker” can now be started without anyone’s approval."]


def test_a_harmless_change_has_only_its_stand_ins_to_point_out():
    base = draft_of({**LEAD, "tools": ["old"]}, SCOUT, tools=[tool("old")], guards=[GUARD])

    found = review({"agents": [{**SCOUT, "tools": ["new", "fetch_url"]}], "tools": [tool("new")]}, base)

    assert (found.stand_ins, found.lost_safeguards) == (["new"], [])


def test_agents_that_an_examples_script_would_run_are_pointed_out():
    base = {**draft_of(), "model": "scripted/weather-desk"}
    lead, checker = ADD_CHECKER["agents"]

    assert review({"agents": [{**lead, "model": "local"}, checker]}, base).scripted_agents == ["checker"]


def test_edits_to_other_agents_are_kept():
    edited = draft_of(LEAD, {**SCOUT, "instruction": "Mine."}, description="Mine too.")

    found = review(ADD_CHECKER, draft_of(), edited)

    assert (found.is_merged, found.conflicts) == (True, [])
    assert (agents_of(found.after)["scout"]["instruction"], found.after["description"]) == (
        "Mine.",
        "Mine too.",
    )
    assert {change.name for change in found.changes} == {"lead", "checker"}


def test_an_edit_to_the_same_agent_is_a_conflict():
    found = review(ADD_CHECKER, draft_of(), draft_of({**LEAD, "instruction": "Mine."}, SCOUT))

    assert found.conflicts == ["Agent “lead” has been edited since."]


def test_edits_that_would_together_break_the_team_are_a_conflict():
    base = draft_of(workflow("flow", "sequential", "scout", "checker"), SCOUT, CHECKER)
    edited = draft_of(workflow("flow", "sequential", "scout"), SCOUT)

    found = review({"agents": [{**SCOUT, "agent_tools": ["checker"]}]}, base, edited)

    assert "no agent named “checker”" in found.conflicts[0]
