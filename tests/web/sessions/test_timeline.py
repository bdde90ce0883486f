import re
from datetime import timedelta
from itertools import pairwise

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents_app.engine import events, forks
from agents_app.engine.effects import ModelFailure, ModelReply, ModelTraits, ToolResult, Usage
from agents_app.engine.events import ApprovalKind
from agents_app.models import Session
from agents_app.runtime import teams
from agents_app.runtime.worker import presence
from agents_app.web.sessions import asks, inspector, lanes, patches, reels, scene, wording
from tests.support import chance
from tests.support.session_pages import SessionPage, store, text_of
from tests.support.simulation import START, Simulation, as_outcome
from tests.support.teams import agent, call, calls, finish, say, schema, team, tool, transfer, use, workflow

SOLO = team(agent("lead", tools=["act"]), tools=[tool("act", idempotent=False)], model="first")
TRIP = team(
    agent("lead", sub_agents=["scout", "booker", "greeter"]),
    agent("scout", "single_turn", tools=["look"], output_key="sky"),
    agent("booker", "task"),
    agent("greeter"),
    tools=[tool("look", schema(city="string"))],
)


def trip():
    scripts = {
        "lead": [
            calls(
                call("scout", request="Oslo"), call("scout", request="Rome"), call("booker", request="A seat")
            ),
            transfer("greeter"),
        ],
        "scout": [use("look", city="Oslo"), use("look", city="Rome"), say("Snow."), say("Sun.")],
        "booker": [say("Window or aisle?"), finish(result="Seat 4A")],
        "greeter": [say("Safe travels.")],
    }
    return Simulation(TRIP, scripts).say("Plan it.").say("Window.")


def seq_of(run, event_class, agent_name=None):
    return next(e.seq for e in run.log if isinstance(e.event, event_class) and agent_name in (None, e.agent))


@pytest.mark.parametrize("event_class", events.TYPES.values())
def test_every_kind_of_event_has_its_wording(event_class):
    assert wording.describe.dispatch(event_class) is not wording.describe.dispatch(object)


def test_every_kind_of_decision_has_its_wording():
    assert set(asks.REQUESTS) == set(ApprovalKind.__args__)


def test_each_level_adds_to_the_one_before(show):
    page = show(trip())
    conversation, usual, everything = (page.read(level=each) for each in ("conversation", "", "everything"))
    assert conversation == (
        "Plan it. booker Window or aisle? Window. lead handed over to greeter greeter Safe travels."
    )
    for detail in (
        "lead asked 2 agents at once",
        "look(city: Oslo) ✓ look result",
        "returned: result: Seat 4A",
    ):
        assert detail in usual
        assert detail in everything
    assert "stored its answer as sky" not in usual
    assert "stored its answer as sky" in everything


def test_a_filter_keeps_one_agent_and_the_persons_messages(show):
    shown = show(trip()).read(agent="booker")
    assert shown.startswith("Plan it. booker from lead: A seat")
    assert "scout" not in shown
    assert "Safe travels." not in shown


def test_replay_shows_tree_state_and_question_as_they_were(show):
    run = trip()
    page, asked = show(run), seq_of(run, events.QuestionAsked)
    early = seq_of(run, events.ToolStarted)
    assert "lead waiting on scout" in page.read("tree", at=early)
    assert "look(city: Oslo) running" in page.read(at=early)
    assert page.read("state", at=early) == ""
    assert page.read("state", at=asked) == "State sky Sun."
    assert "booker needs you" in page.read("tree", at=asked)
    assert "Waiting for you: booker" in page.read("heading", at=asked)
    assert "Window." not in page.read(at=asked)
    assert "hx-post" not in page.panes(at=asked)["heading"]


def test_a_row_of_the_tree_holds_the_cost_of_its_subtree(show):
    def paid(cost, reply):
        return ModelReply(reply.get("text", ""), as_outcome(reply).calls, usage=Usage(10, 5, 0, cost))

    scripts = {
        "lead": [paid(0.25, use("scout", request="x")), paid(0.25, say("Done."))],
        "scout": [paid(1, say("Sun."))],
    }
    rows = show(Simulation(TRIP, scripts).say("Go.")).read("tree")
    assert re.findall(r"\$[\d.]+", rows) == ["$1.50", "$1.00"]


def test_the_steps_of_a_loop_are_numbered_by_round(show):
    document = team(workflow("edit", "loop", "pen", "ink", max_iterations=2), agent("pen"), agent("ink"))
    rows = show(Simulation(document, lambda request: say("Noted.")).say("Go.")).read("tree")
    assert re.findall(r"round (\d)", rows) == ["1", "1", "2", "2"]


def test_agents_asked_at_once_are_counted_though_the_window_cuts_some_off(show):
    errands = calls(*(call("scout", request=city) for city in "abc"))
    run = Simulation(TRIP, {"lead": [errands, say("Done.")], "scout": lambda request: say("Sun.")}).say("Go.")
    first_done = seq_of(run, events.FrameEnded)
    shown = show(run).read(**{"from": first_done + 1})
    assert (shown.count("Sun."), "lead asked 3 agents at once" in shown) == (2, True)


def test_an_agents_time_leaves_out_waits_for_the_person(show):
    run = trip()
    answer = run.state.told[2].seq
    slow = [e._replace(time=e.time + timedelta(hours=e.seq >= answer)) for e in run.log]
    assert show(Simulation(TRIP, {}, log=slow)).read("tree") == show(run).read("tree")


def test_the_lanes_have_no_gap_before_a_turn(show):
    run = Simulation(SOLO, lambda request: say("Noted.")).say("One.").say("Two.")
    offsets = re.search(r'data-offsets="(.*?)"', show(run).panes()["lanes"])[1].split()
    steps = [int(after) - int(before) for before, after in pairwise(offsets)]
    idle = [e.seq - 1 for e in run.log if isinstance(e.event, events.MessageReceived | events.TurnStarted)]
    assert [seq for seq, step in enumerate(steps, 1) if step == lanes.SHORTEST_STEP] == idle


def test_retries_a_fallback_and_giving_up_are_told_in_plain_words(show):
    busy, refused = (
        ModelFailure("transient", "HTTP 503: busy."),
        ModelFailure("permanent", "HTTP 401: bad key."),
    )
    run = Simulation(
        SOLO,
        {"lead": [busy, busy, busy, refused, say("Back.")]},
        models={"first": ModelTraits(fallback="spare")},
    )
    page = show(run.say("Go."))
    shown = page.read()
    assert "lead got no reply from its model: HTTP 503: busy." in shown
    assert "lead is retrying: attempt 2 of 3, after a wait of 1.0 s" in shown
    assert "lead fell back to spare" in shown
    assert shown.endswith(
        "The turn failed. The model of lead (spare) failed after 4 attempts. HTTP 401: bad key."
    )
    assert "Retry" in page.read("composer")
    assert show(run.retry()).read().endswith("You retried the turn. lead Back.")


def test_a_cut_result_and_a_trimmed_history_are_told(show):
    scripts = {"lead": [use("act"), say("One."), ModelFailure("too_long", "Too long."), say("Two.")]}
    run = Simulation(SOLO, scripts, run_tool=lambda _: ToolResult("x" * 60_000)).say("First.").say("Second.")
    shown = show(run).read()
    assert "The result of act was cut. The model gets its first 50,000 characters." in shown
    assert "lead had its history trimmed: To fit the model, it no longer sees the oldest 3 messages." in shown


def test_a_lost_worker_and_an_unknown_outcome_are_told(show):
    page = show(Simulation(SOLO, {"lead": [use("act")]}).send("Go.").perform().crash())
    assert "act() interrupted The worker was lost, and another resumed the session." in page.read()
    assert "The outcome of act is unknown." in page.read()
    assert page.read("asks").endswith("it may already have taken effect. Run it again Do not repeat…")


def test_a_models_mistake_is_shown_as_it_was_made(show):
    broken = calls({"name": "act", "raw_arguments": '{"oops'})
    shown = show(Simulation(SOLO, {"lead": [broken, say("Sorry.")]}).say("Go.")).read()
    assert 'act({"oops) ✗ Not run: the arguments are not a valid JSON object' in shown


def test_the_cost_limit_asks_whether_to_go_on(show):
    reply = ModelReply(calls=as_outcome(use("act")).calls, usage=Usage(10, 5, 0, 0.75))
    page = show(Simulation({**SOLO, "limits": {"cost": 0.5}}, {"lead": [reply]}).say("Go."))
    assert "The session paused at its cost limit." in page.read()
    assert page.read("asks").endswith("Go on Stop here")
    assert "$0.75 of $0.50" in page.read("heading")


def test_reasoning_is_collapsed(show):
    run = Simulation(SOLO, {"lead": [ModelReply("Four.", reasoning="Two and two.")]}).say("Go.")
    assert "<details><summary>lead’s reasoning</summary><p>Two and two.</p>" in show(run).panes()["timeline"]


def test_a_queued_message_waits_at_the_end(show):
    run = Simulation(SOLO, {"lead": [use("act"), say("One."), say("Two.")]}).send("First.").send("Second.")
    assert show(run.perform()).read().endswith("act() running Second. queued")
    assert show(run.run()).read().endswith("lead One. Second. lead Two.")


def test_a_queued_message_that_a_task_takes_up_follows_its_question(show):
    document = team(agent("lead", sub_agents=["booker"]), agent("booker", "task"))
    scripts = {"lead": [use("booker", request="Book")], "booker": [say("Where?"), say("When?")]}
    text = show(Simulation(document, scripts).send("Go.").send("To Oslo.").run()).read()
    assert text.count("To Oslo.") == 1
    assert text.index("Where?") < text.index("To Oslo.") < text.index("When?")


def test_a_long_session_is_held_a_window_at_a_time(show):
    run = Simulation(SOLO, lambda request: say("Noted."))
    for number in range(100):
        run.say(f"Message {number}.")
    page = show(run)
    latest, earliest = page.read(), page.read(**{"from": 1})
    assert latest.startswith("500 earlier events")
    assert latest.count("Noted.") <= scene.WINDOW / 7
    assert "Message 99." in latest
    assert earliest.startswith("Message 0.")
    assert earliest.endswith("301 later events")
    assert page.read(at=351).endswith("Message 49. lead Noted.")


def test_a_huge_result_stays_off_the_page_until_it_is_asked_for(show):
    result = "start " + "é" * 1_000_000 + " end"
    run = Simulation(SOLO, {"lead": [use("act"), say("Done.")]}, run_tool=lambda _: ToolResult(result))
    page, seq = show(run.say("Go.")), seq_of(run, events.ToolStarted)
    assert len(page.get("detail", select=seq).content) < 50_000
    assert "Show all 1,000,010 characters" in page.read("inspector", select=seq)
    assert "éé end Characters 1,000,001 to" in text_of(page.get("text", select=seq, part=0, page=99).text)
    assert "Characters 1 to 50,000 of 1,000,010" in page.get("text", select=seq, part=0).text
    assert page.get("text", select=seq, part=0, download=1).text == result
    assert page.get("text", select=seq, part=7).status_code == 404


@pytest.mark.parametrize(
    "query", ["at=0", "at=99999", "at=-1&select=x", "select=99999&from=99999", "level=9&tab=<", "at=²"]
)
def test_a_mangled_link_still_opens_the_session(show, query):
    page = show(trip())
    assert "Safe travels." in page.client.get(f"{page.url('detail')}?{query}").text


def test_a_banner_says_when_the_team_has_changed_and_shows_how(show):
    page = show(trip())
    assert page.read("notices") == ""
    teams.publish({**TRIP, "description": "Now with trains."})
    assert "This session runs on v1, and the latest is v2." in page.read("notices")
    assert "<ins>Now with trains.</ins>" in page.get("changes").text


def test_the_page_says_when_no_worker_is_running(show, settings):
    page = show(trip())
    settings.REDIS_URL = "redis://127.0.0.1"  # Only read: with it, workers are counted in the database.
    assert "No worker is running." in page.read("notices")
    presence.beat("one")
    assert page.read("notices") == ""


def test_a_recording_offers_a_fork_and_no_commands(show):
    run = Simulation(TRIP, {"lead": [use("booker", request="x")], "booker": [say("Which?")]}).say("Go.")
    panes = show(run, source=Session.Source.IMPORTED).panes()
    assert 'class="writing" hidden' in panes["composer"]
    assert "Fork it" in panes["composer"]
    assert "Stop" not in panes["heading"]
    assert "Waiting for you" not in panes["heading"]


@pytest.mark.django_db
@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(document=chance.teams(), seed=chance.seeds, data=st.data())
def test_any_event_of_any_session_looks_the_same_however_it_is_reached(client, document, seed, data):
    run = Simulation(
        document, chance.wild_model(seed), run_tool=chance.wild_tools(seed), hooks=chance.hooks(seed)
    )
    log = chance.wild_person(run, seed, moves=25).log
    if data.draw(st.booleans()):
        at = data.draw(st.integers(1, len(log)))
        entries = forks.plan("origin", log, run.team, run.team, at, None, START).entries
        log = chance.steady_person(
            Simulation(document, chance.steady_model(seed), log=entries, hooks=run.hooks), turns=0
        ).log
    with transaction.atomic():
        page = SessionPage(client, store(document, log))
        seqs = st.integers(1, len(log))
        viewpoints = [
            {"at": data.draw(seqs), "select": data.draw(seqs), "level": "everything"} for _ in range(5)
        ]
        for viewpoint, tab in zip(viewpoints, inspector.MODEL_TABS, strict=True):
            viewpoint["tab"] = tab
        warm = [page.panes(**viewpoint) for viewpoint in viewpoints]
        for viewpoint, expected in zip(viewpoints, warm, strict=True):
            reels._reels.clear()
            assert page.panes(**viewpoint) == expected
            ids = re.findall(r' id="([^"]+)"', "".join(expected.values()))
            assert len(ids) == len(set(ids))
        transaction.set_rollback(True)


@given(*[st.lists(st.sampled_from(["", "a", "b", "<p>", "é"])).map("\n".join)] * 2)
def test_a_patch_turns_the_old_pane_into_the_new(before, after):
    old, steps = before.split("\n"), patches.patch(before, after)
    pieces = [[step] if isinstance(step, str) else old[step[0] : sum(step)] for step in steps]
    assert "\n".join(line for piece in pieces for line in piece) == after


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ('{"sky": "<b>snow</b>", "days": [1, {"wind": 2}]}', "sky <b>snow</b> days [1, {wind: 2}]"),
        ('{"sky": "sno', '{"sky": "sno'),
        ("{}", "{}"),
    ],
)
def test_a_reply_that_is_an_object_is_shown_as_its_fields(reply, shown, show):
    run = Simulation(SOLO, {"lead": [say(reply)]})
    run.say("Go")
    assert show(run).read(level="conversation") == f"Go lead {shown}"
