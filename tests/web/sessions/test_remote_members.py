"""How the page shows remote agents."""

from agents_app.engine.effects import RemoteReply
from agents_app.engine.log import events
from agents_app.models import Cancellation
from agents_app.runtime.sessions import commands
from tests.support.remote_teams import ASK, DATE, FAR, RAIL, accept, led
from tests.support.simulation import Simulation
from tests.support.teams import DONE


def play(member, *replies):
    return Simulation(led(member), {"lead": [ASK, DONE], "far": replies}).send("Hi").perform()


def test_progress_shows_as_text_in_the_tree_and_on_the_timeline(show):
    page = show(accept(play(FAR), "<b>Searching</b>"))
    assert "far working remote <b>Searching</b>" in page.read("tree")
    assert "outside Retinue’s control far reports: <b>Searching</b> thinking" in page.read()


def test_an_unconfirmed_request_is_put_to_the_user(show):
    page = show(play(FAR).crash())
    assert "The outcome of the request to far is unknown." in page.read()
    assert "far may not have received its request" in page.read("pending")


def test_every_event_of_a_guarded_dialogue_can_be_inspected_and_forked(show):
    member = {**RAIL, "guards": [{"at": "output", "matches": "date", "action": "confirm"}]}
    run = accept(play(member, DATE, RemoteReply(error="No trains."))).crash().run().decide(True).say("Monday")
    page = show(run)
    assert "Which date? Monday" in page.read(level="conversation")
    assert "No trains." in page.read()
    for entry in run.log:
        if entry.agent == "far":
            assert "far" in page.read("inspector", select=entry.seq, level="everything")
            assert page.get("fork", entry.seq).status_code == 200
    called = next(entry.seq for entry in run.log if isinstance(entry.event, events.RemoteCalled))
    assert "Find a train." in page.read("inspector", select=called)


def test_deleting_a_session_leaves_its_job_to_be_cancelled(show):
    commands.delete(show(play(RAIL, DATE).run()).session.pk)
    assert Cancellation.objects.get().handle["job"] == DATE.handle.job
