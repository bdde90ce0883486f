"""Remote members in a running server."""

import json
import subprocess
import threading
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from tests.support import a2a_server, interactions
from tests.support.browser import chromium, tab
from tests.support.builder import BuilderPage
from tests.support.programs import until
from tests.support.server import RETINUE, RemoteSession, Server
from tests.support.teams import agent, team, workflow


@pytest.fixture(scope="module")
def site(tmp_path_factory, google):
    env = {"GEMINI_API_KEY": interactions.KEY, "GEMINI_API_BASE": f"{google.url}/v1beta"}
    with Server(tmp_path_factory.mktemp("remote"), env=env) as running:
        yield running


def line(*members, kind="sequential"):
    return team(workflow("line", kind, *(member["name"] for member in members)), *members)


def hosted(google, name, *runs):
    google.scripts[name] = list(runs)
    return agent(name, kind="managed", agent_id=name)


def desk(rail, variant="streaming"):
    return agent("rail", kind="a2a", url=rail.url(variant))


def jobs(session):
    return [e["handle"]["job"] for e in session.events() if e["type"] == "remote_progressed" and e["handle"]]


def test_both_kinds_work_as_steps_and_their_recording_verifies_offline(site, google, rail, tmp_path):
    session = site.start_session(line(hosted(google, "scout", {"text": "book Bergen"}), desk(rail)))
    assert session.say("Where to?")["pending"][0]["text"] == "Which date?"
    session.say("Monday")
    assert session.say("12A")["usage"]["input_tokens"] == 140
    assert session.replies()[-1] == ("rail", "Done: book Bergen / Monday / 12A")
    recording, calls = site.api(f"{session.path}/export"), (len(google.paths), len(rail.heard))
    (path := tmp_path / "recording.json").write_text(json.dumps(recording))
    verified = subprocess.run(
        [RETINUE, "verify", path, "--strict"], env=site.env, cwd=site.folder, capture_output=True
    )
    assert (verified.returncode, (len(google.paths), len(rail.heard))) == (0, calls), verified
    assert interactions.KEY not in path.read_text() + site.log


def test_stop_cancels_running_jobs_even_one_whose_id_comes_late(site, google, rail):
    hold, late = threading.Event(), threading.Event()
    members = hosted(google, "slow", {"hold": hold}), hosted(google, "late", {"before": late, "hold": hold})
    session = site.start_session(line(*members, desk(rail), kind="parallel"))
    session.send("hold for Stop")
    until(lambda: len(jobs(session)) == 2 and google.sent_to("late"), 60)
    site.api(f"{session.path}/stop", {})
    assert session.settle()["status"] == "stopped"
    until(lambda: set(jobs(session)) <= {*google.cancelled, *rail.cancelled}, 30)
    late.set()
    until(lambda: google.sent_to("late").keys() <= set(google.cancelled), 30)
    hold.set()


def test_a_job_that_cannot_be_cancelled_is_reported_in_its_session(site, google):
    hold = threading.Event()
    session = site.start_session(
        line(hosted(google, "mule", {"hold": hold, "stubborn": True}, {"text": "Hi."}))
    )
    session.send("Go")
    until(lambda: jobs(session), 60)
    site.api(f"{session.path}/stop", {})
    until(lambda: session.events()[-1].get("uncancelled"), 30)
    hold.set()
    assert "The stub refuses." in session.events()[-1]["text"]
    with urlopen(f"{site.url}/sessions/{session.id}/") as page:
        assert "may still be running" in page.read().decode()
    assert (session.settle()["status"], session.say("Again")["status"]) == ("stopped", "idle")


def test_a_waiting_task_is_cancelled_by_stop_but_not_by_its_fork(site, rail):
    session = site.start_session(line(desk(rail)))
    session.say("book Tromsø")
    forked = RemoteSession(site, site.api(f"{session.path}/forks", {"at": len(session.events()) + 1})["id"])
    forked.say("Friday")
    forked.decide(True)
    own, other = rail.tasks_about("Tromsø")
    site.api(f"{forked.path}/stop", {})
    until(lambda: other in rail.cancelled, 30)
    assert own not in rail.cancelled
    site.api(f"{session.path}/stop", {})
    until(lambda: own in rail.cancelled, 30)


def test_an_a2a_agent_is_built_given_a_key_and_answered_in_the_browser(site, rail):
    team_id = site.api("/teams", {**line(desk(rail)), "name": "Built"})["id"]
    with chromium() as browser, tab(browser, site.url) as page:
        builder = BuilderPage.of(page, team_id)
        builder.open("rail")
        builder.field("Address").fill(rail.url("locked"))
        builder.save(2)
        page.get_by_role("button", name="Read its card").click()
        expect(builder.dialog).to_contain_text("wants a key")
        builder.dialog.get_by_role("button", name="Close").click()
        page.get_by_role("button", name="Add a key").click()
        builder.dialog.get_by_label("Key", exact=True).fill(a2a_server.KEY)
        page.keyboard.press("Enter")
        expect(builder.editor).to_contain_text("A key is saved.")
        page.get_by_role("button", name="Read its card").click()
        expect(builder.dialog).to_contain_text("Rail desk: Books trains.")

        session = RemoteSession(site, site.api("/sessions", {"team": team_id})["id"])
        page.goto(f"/sessions/{session.id}/")
        session.send("hold in view")
        expect(page.locator("[data-agent=rail]")).to_contain_text("remote Searching the timetable.")
        rail.release.set()
        session.settle()
        session.say("book Bodø")
        page.get_by_placeholder("Answer rail").fill("Monday")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Which seat?")).to_be_visible()
    assert a2a_server.KEY not in json.dumps(site.api(f"{session.path}/export")) + site.log


def test_after_a_kill_known_jobs_are_polled_and_an_unconfirmed_one_asks(site, google, rail):
    hold = threading.Event()
    members = (
        hosted(google, "known", {"text": "Found.", "hold": hold}),
        hosted(google, "silent", {"before": hold}, {"text": "Again."}),
    )
    session = site.start_session(line(*members, desk(rail), kind="parallel"))
    session.send("hold for the kill")
    until(lambda: len(jobs(session)) == 2 and google.sent_to("silent"), 60)
    site.kill()
    hold.set()
    rail.release.set()
    site.start()
    (pending,) = session.settle()["pending"]
    assert (pending["kind"], pending["agent"], len(google.sent_to("silent"))) == (
        "unknown_outcome",
        "silent",
        1,
    )
    session.decide(True)
    assert dict(session.replies()) == {
        "known": "Found.",
        "silent": "Again.",
        "rail": "Done: hold for the kill",
    }
    assert (len(google.sent_to("known")), len(rail.tasks_about("the kill"))) == (1, 1)
