from urllib.parse import unquote

from agents_app.models import Connection
from agents_app.runtime.teams import repository
from tests.support.teams import agent, team, workflow


def add(builder, name, parent, role):
    return builder.post(builder.url("add"), {"name": name, "slot": f"inside:{parent}", "role": role})


def test_an_added_agent_is_nested_and_opened(builder):
    response = add(builder, " night  porter ", "lead", "task")
    assert builder.spec_of("lead").sub_agents == ["scout", "clerk", "night_porter"]
    assert builder.spec_of("night_porter").mode == "task"
    assert response["HX-Push-Url"] == builder.url_for("night_porter", "agent", "role")


def test_an_agent_added_under_a_task_is_called_as_a_tool(builder):
    add(builder, "aide", "clerk", "single_turn")
    assert builder.spec_of("clerk").agent_tools == ["scout", "aide"]
    assert not builder.draft.report.errors


def test_a_name_that_is_taken_comes_back_in_the_dialog(builder):
    html = add(builder, "look", "lead", "task").text
    assert "“look” is taken" in html
    assert 'value="task" checked' in html
    assert len(builder.draft.agents) == 3


def test_the_agent_past_the_limit_is_refused(open_builder):
    builder = open_builder(team(*(agent(f"a{number}") for number in range(200))))
    assert "200" in add(builder, "one_more", "a0", "task").text.split('class="toast error"')[1]
    assert len(builder.draft.agents) == 200


def test_agents_are_reordered_and_moved(builder):
    builder.post(builder.url_for("clerk", "up"))
    assert builder.spec_of("lead").sub_agents == ["clerk", "scout"]
    add(builder, "steps", "lead", "sequential")
    builder.post(builder.url_for("clerk", "move"), {"slot": "inside:steps"})
    assert builder.spec_of("lead").sub_agents == ["scout", "steps"]
    assert builder.spec_of("steps").sub_agents == ["clerk"]


def test_an_agent_cannot_move_under_one_that_it_sets_to_work(builder):
    assert "errorlist" in builder.post(builder.url_for("clerk", "move"), {"slot": "inside:scout"}).text
    assert builder.spec_of("scout").sub_agents == []


def test_an_agent_moved_to_the_top_leads_and_loses_its_mode(builder):
    builder.post(builder.url_for("clerk", "move"), {"slot": "/", "confirmed": "/"})
    assert (builder.draft.spec.root, builder.spec_of("clerk").mode) == ("clerk", None)


def test_a_duplicate_has_its_own_copy_of_what_is_under_it(open_builder):
    builder = open_builder(
        team(agent("lead", sub_agents=["steps"]), workflow("steps", "sequential", "one"), agent("one"))
    )
    builder.post(builder.url_for("steps", "duplicate"))
    assert builder.spec_of("lead").sub_agents == ["steps", "steps_2"]
    assert builder.spec_of("steps_2").sub_agents == ["one_2"]


def test_removing_asks_first_and_then_takes_the_references_too(builder):
    address = builder.url_for("scout", "remove")
    assert "Remove scout?" in builder.get(address)
    assert builder.draft.agent("scout")
    builder.post(address)
    assert builder.spec_of("lead").sub_agents == ["clerk"]
    assert builder.spec_of("clerk").agent_tools == []


def test_the_lead_cannot_be_removed(builder):
    assert "needs its lead" in builder.post(builder.url_for("lead", "remove")).text
    assert len(builder.draft.agents) == 3


def test_saving_makes_a_version_only_if_something_differs(builder):
    builder.set("scout", "description", "Looks around.")
    assert "Saved as v2" in builder.post(builder.url("save")).text
    builder.post(builder.url("save"))
    assert [version.number for version in builder.draft.team.history()] == [2, 1]


def test_a_version_shows_what_it_changed_and_can_be_restored(builder):
    builder.set("scout", "description", "The ranger.")
    builder.post(builder.url("save"))
    assert "The <del>scout</del><ins>ranger</ins>." in builder.get(builder.url("version", 2))
    assert "All of v2" in builder.get(builder.url("version", 2) + "?from=0")
    builder.post(builder.url("restore", 1))
    assert builder.spec_of("scout").description == "The scout."
    assert builder.draft.team.history().count() == 2


def test_a_version_takes_a_note_which_is_listed_as_text(builder):
    builder.post(builder.url("note", 1), {"note": " The <first> one "})
    assert "at most 200" in builder.post(builder.url("note", 1), {"note": "x" * 201}).text
    assert "The &lt;first&gt; one<" in builder.get(builder.url("versions"))


def test_a_restore_from_a_stale_page_is_refused(builder, client):
    seen = builder.draft.team.revision
    builder.set("scout", "description", "Newer.")
    assert "Nothing was done" in client.post(builder.url("restore", 1), {"revision": seen}, follow=True).text
    assert builder.spec_of("scout").description == "Newer."


def test_a_version_from_outside_leaves_unsaved_work_alone_and_is_pointed_out(builder):
    builder.set("scout", "description", "Mine.")
    repository.store(team(agent("lead")))
    assert builder.spec_of("scout").description == "Mine."
    assert "v2 came from an import or the API" in builder.get(builder.url("builder"))


def test_a_team_with_no_usable_model_says_so_and_offers_no_session(open_builder):
    builder = open_builder(team(agent("lead"), model="openai/gpt-5-mini"))
    for html in (builder.get("/teams/"), builder.get(builder.url("builder"))):
        assert "It cannot run yet." in html
        assert "OPENAI_API_KEY" in html
        assert "Start a session" not in html


def test_one_choice_switches_a_scripted_team_to_the_key_in_the_environment(open_builder, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test")
    scripted = "scripted/weather-desk"
    builder = open_builder(team(agent("lead", model=scripted), model=scripted))
    offered = builder.get(builder.url("builder")).split('name="model" value="')[1].split('"')[0]
    assert offered.startswith("anthropic/")
    html = builder.post(builder.url("switch_model"), {"model": offered}).text
    saved = builder.draft.team.latest_version()
    assert (saved.number, saved.spec.model_of(saved.spec.agents[0])) == (2, offered)
    assert "Start a session" in html


def test_switching_the_model_does_not_save_other_changes_with_it(builder):
    Connection.objects.create(name="local", provider="ollama", model="qwen3")
    builder.set("scout", "description", "Not ready.")
    builder.post(builder.url("switch_model"), {"model": "local"})
    assert (builder.draft.spec.model, builder.draft.team.history().count()) == ("local", 1)


def test_switching_to_a_model_that_cannot_run_is_refused_with_the_cause(builder):
    html = builder.post(builder.url("switch_model"), {"model": "/", "model-other": "openai/gpt-5"}).text
    assert "OPENAI_API_KEY" in html
    assert 'value="openai/gpt-5"' in html
    assert builder.draft.spec.model == ""


def test_a_switch_of_model_says_when_it_saves_and_its_undo_says_what_stays(open_builder):
    Connection.objects.create(name="local", provider="ollama", model="qwen3")
    builder = open_builder(team(agent("lead"), model="house"))
    assert "Use local and save as v2" in builder.get(builder.url("builder"))
    assert "Use this model and save as v2" in builder.get(builder.url("switch_model"))
    builder.post(builder.url("switch_model"), {"model": "local", "replaces": "house"})
    html = builder.post(builder.url("undo")).text
    assert "Undone in the draft: switch to local. New sessions run v2" in html
    assert "Use local</button>" in html


def test_saving_over_the_removal_of_an_agent_says_how_to_get_it_back(builder):
    address = builder.url_for("clerk", "agent", "role")
    assert "Removed clerk. Undo" in builder.post(builder.url_for("clerk", "remove")).text
    response = builder.post(address, {"field": "instruction", "instruction": "Mine."})
    assert response.status_code == 409
    assert "The other changes removed clerk." in unquote(response["Retinue-Problem"])
