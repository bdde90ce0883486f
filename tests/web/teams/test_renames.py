from copy import deepcopy

from agents_app.runtime.teams import changes, edits
from tests.support.teams import agent, team

DESK = team(
    agent("lead", sub_agents=["steps", "clerk"]),
    {"name": "steps", "kind": "sequential", "sub_agents": ["scout"]},
    agent("scout", instruction="Look up the weather in each city."),
    agent("clerk", "task", model="openai/gpt-mini-latest"),
)


def renamed(**names):
    document = deepcopy(DESK)
    for old, new in names.items():
        edits.rename(document, old, new)
    return document


def changed_fields(after):
    return [(change.name, change.field) for change in changes.with_renames(DESK, after)]


def test_a_rename_is_one_change_in_the_header_and_in_the_diff(builder):
    assert "1 change since v1" in builder.set("scout", "name", "ranger")
    html = builder.get(builder.url("versions"))
    assert "<del>scout</del><ins>ranger</ins>" in html
    assert html.count("<dt>") == 1


def test_a_workflow_is_recognised_though_its_steps_were_renamed_too():
    assert changed_fields(renamed(steps="row", scout="ranger")) == [("ranger", "name"), ("row", "name")]


def test_what_else_changed_is_listed_with_the_rename():
    after = renamed(scout="ranger", lead="boss")
    edits.entry(after, "ranger")["instruction"] = "Look up the weather in one city."
    edits.entry(after, "boss").update(description="Nothing of it stays.", sub_agents=["steps", "clerk"])
    assert changed_fields(after) == [
        *(("boss", "name"), ("boss", "description")),
        *(("ranger", "name"), ("ranger", "instruction")),
    ]


def test_another_agent_in_the_same_place_is_no_rename():
    after = renamed(clerk="porter")
    edits.entry(after, "porter")["description"] = "The porter."
    assert changed_fields(after) == [("lead", "sub_agents"), ("porter", ""), ("clerk", "")]


def test_a_renamed_agent_that_was_also_copied_is_renamed_once():
    after = renamed(clerk="porter")
    edits.duplicate(after, "porter")
    assert changed_fields(after) == [("porter", "name"), ("lead", "sub_agents"), ("porter_2", "")]
