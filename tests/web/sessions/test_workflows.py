"""How the session page shows a for_each's items, and a loop that ran out of rounds."""

from agents_app.engine.effects import ModelFailure
from agents_app.engine.log import events
from tests.support.simulation import Simulation
from tests.support.teams import agent, say, team, workflow
from tests.web.sessions.runs import seq_of


def each(**reader):
    root = workflow("each", "for_each", "reader", items="topics", concurrency=2)
    return team(root, agent("reader", **reader), state={"topics": ["owls", "bats", "moths", "eels"]})


def read(request):
    return ModelFailure("permanent", "No.") if request.messages[0].text == "bats" else say("Read.")


def test_items_are_one_row_with_progress_that_opens_when_selected(show):
    run = Simulation(each(), read).send("Go.").perform().perform()
    page = show(run)
    assert page.read("tree").endswith("each 2 of 4, 1 failed 15 tokens")
    assert '<progress value="2" max="4"' in page.panes()["tree"]
    opened = page.read("tree", select=seq_of(run, events.FrameStarted, "each"))
    assert all(topic in opened for topic in ("owls", "bats", "moths", "eels"))
    assert "has 4 items to work on" in page.read()
    assert "gave up: The model of reader failed. No." in page.read()


def test_the_row_of_the_items_says_when_one_of_them_needs_the_user(show):
    assert "each needs you 0 of 4" in show(Simulation(each(require_confirmation=True), read).say("Go.")).read(
        "tree"
    )


def test_a_loop_that_ran_out_says_so_even_where_only_the_conversation_is_shown(show):
    loop = workflow("polish", "loop", "writer", max_iterations=2, until={"key": "draft", "equals": "good"})
    run = Simulation(team(loop, agent("writer", output_key="draft")), lambda request: say("bad")).say("Go.")
    assert "polish ran out of its 2 rounds" in show(run).read(level="conversation")
    assert "polish ran out" in show(run).read("tree")
    assert 'data-status="exhausted"' in show(run).panes(map="1")["tree"]
