import pytest

from agents_app.engine.team.spec import Compaction
from agents_app.models import Team
from agents_app.runtime.teams import edits, examples
from agents_app.runtime.teams.checklist import checklist_of
from agents_app.runtime.teams.drafts import Draft
from tests.support.teams import agent, team


def typed(way, keep_turns="2", model=""):
    inputs = {"way": way, "keep_turns": keep_turns, "model": model}
    return {"field": "compaction"} | {f"compaction-{name}": value for name, value in inputs.items()}


@pytest.mark.parametrize("start", ["blank", next(iter(examples.starters()))])
def test_a_new_team_summarises(db, client, start):
    client.post("/teams/new/", {"name": "Desk", "start": start})
    assert Draft(Team.objects.get(name="Desk")).spec.document()["compaction"] == {"keep_turns": 2}


def test_a_team_turns_compaction_on_and_off(builder):
    assert "compaction" not in builder.draft.document()
    builder.post(builder.url("settings"), typed("on", "5", "openai/small"))
    assert builder.draft.spec.compaction == Compaction(keep_turns=5, model="openai/small")
    assert '<option value="openai/small" selected>' in builder.get(builder.url("settings"))
    builder.post(builder.url("settings"), typed("off", "nonsense"))
    assert "compaction" not in builder.draft.document()


@pytest.mark.parametrize(("keep_turns", "error"), [("many", "whole number"), ("101", "100")])
def test_a_bad_number_is_kept_with_its_error(builder, keep_turns, error):
    answer = builder.post(builder.url("settings"), typed("on", keep_turns)).text
    assert f'value="{keep_turns}"' in answer
    assert error in builder.draft.team.unapplied["compaction"]["message"]


def test_an_agent_has_its_own_setting_or_the_teams(builder):
    url = builder.url_for("scout", "agent", "model")
    for way, stored in (("on", Compaction()), ("off", Compaction(enabled=False)), ("inherit", None)):
        builder.post(url, typed(way))
        assert builder.spec_of("scout").compaction == stored


def test_the_checklist_names_a_summariser_that_is_not_connected(open_builder):
    builder = open_builder(team(agent("lead"), model="scripted/weather-desk", compaction={"model": "cheap"}))
    (item,) = checklist_of(builder.draft.spec).items
    assert (item.name, item.path) == ("cheap", ("compaction",))
    document = builder.draft.document()
    edits.use_model(document, "other", replaces="cheap")
    assert (document["model"], document["compaction"]["model"]) == ("scripted/weather-desk", "other")
