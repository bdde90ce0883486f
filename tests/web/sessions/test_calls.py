"""Model and tool calls in the tree, in the timeline and in the inspector."""

import json
import re

from agents_app.engine.effects import ToolResult
from agents_app.engine.log import events
from tests.support.simulation import Simulation
from tests.support.teams import agent, call, calls, finish, say, schema, team, tool, use, workflow
from tests.web.sessions.runs import TRIP, seq_of

SHOP = team(
    agent("lead", tools=["find"], instruction="Be brief."), tools=[tool("find", schema(order="string"))]
)
VERDICTS = {"verdicts": [{"item": "Errors", "verdict": "fail"}, {"item": "Example", "verdict": "pass"}]}


def shopping():
    results = iter([ToolResult(error="HTTP 500"), ToolResult({"lines": [{"item": "Teapot", "paid": 24}]})])
    script = [use("find", order="1"), use("find", order="2"), say("Found.")]
    return Simulation(SHOP, {"lead": script}, run_tool=lambda _: next(results)).say("Find it.")


def seqs(run, event_class):
    return [entry.seq for entry in run.log if isinstance(entry.event, event_class)]


def cells(markup):
    return re.findall(r'<td><span class="text">(.*?)</span>', markup)


def test_the_tree_lists_an_agents_calls_in_order(show):
    calls_shown = "model call 1.0 s find HTTP 500 model call 1.0 s find 1.0 s model call 1.0 s"
    assert show(shopping()).read("tree").endswith(calls_shown)


def test_a_tool_call_opens_in_place_and_a_replay_does_not_show_its_result_early(show):
    run = shopping()
    page, seq = show(run), seqs(run, events.ToolStarted)[1]
    assert cells(page.panes()["timeline"]) == []
    assert cells(page.panes(open=seq)["timeline"]) == ["Teapot", "24"]
    assert cells(page.panes(open=seq, embed=1)["timeline"]) == ["Teapot", "24"]
    assert "Arguments order 2" in page.read(open=seq)
    assert "Teapot" not in page.read(open=seq, at=seq)


def test_verdicts_are_a_table_in_a_reply_and_in_the_result_of_a_task(show):
    scripts = {
        "lead": [use("booker", request="Review."), say(json.dumps(VERDICTS))],
        "booker": [finish(**VERDICTS)],
    }
    document = team(
        agent("lead", sub_agents=["booker"]),
        agent("booker", "task", output_schema=schema(verdicts={"type": "array"})),
    )
    timeline = show(Simulation(document, scripts).say("Go.")).panes()["timeline"]
    assert cells(timeline) == ["Errors", "fail", "Example", "pass"] * 2


def test_the_inspector_has_the_reply_and_then_what_was_new_in_the_request(show):
    page = show(shopping())
    shown = page.read("inspector")
    order = ["Found.", "It was sent", "New: Result from find", "Teapot", "4 earlier messages", "Be brief."]
    assert sorted(order, key=shown.index) == order
    assert shown.count("New:") == 1
    assert '<details class="excerpt" open>' not in page.panes()["inspector"]
    assert '<details class="excerpt" open>' in page.panes(tab="sent")["inspector"]


def test_edit_and_fork_edits_the_part_that_it_is_on(show):
    run = shopping()
    offered = re.findall(
        r'fork/(\d+)/\?edit" aria-label="Edit and fork: (\w+)', show(run).panes()["inspector"]
    )
    first_result, second_result = seqs(run, events.CallFinished)
    assert [(int(seq), what) for seq, what in offered] == [
        (seqs(run, events.ModelReplied)[-1], "reply"),
        (second_result, "result"),
        (seq_of(run, events.MessageReceived), "message"),
        (first_result, "result"),
    ]


def test_parallel_cards_show_the_part_of_their_requests_that_differs(show):
    start = "Please look up what the weather will be like for the whole of next week in "
    delegations = calls(*(call("scout", request=start + city) for city in ("Oslo", "Rome", "Kyoto")))
    run = Simulation(TRIP, {"lead": [delegations, say("Done.")], "scout": lambda request: say("Sun.")})
    panes = show(run.say("Go.")).panes()
    for name in ("timeline", "lanes"):
        assert re.findall('request">([^<]+)', panes[name]) == ["…Oslo", "…Rome", "…Kyoto"]


def test_items_are_named_by_number_and_value(show):
    root = workflow("each", "for_each", "steps", items="topics")
    document = team(
        root, workflow("steps", "sequential", "pen"), agent("pen"), state={"topics": ["owls", "bats"]}
    )
    run = Simulation(document, lambda request: say("Read.")).say("Go.")
    page = show(run)
    assert re.findall(r"steps (\w+) item (\d)", page.read()) == [("owls", "1"), ("bats", "2")]
    assert "item 2: bats" in page.read("tree", select=seq_of(run, events.FrameStarted, "each"))


def test_an_earlier_turn_lists_its_calls_once_it_is_selected(show):
    run = Simulation(SHOP, lambda request: say("Noted."))
    for number in range(5):
        run.say(f"Message {number}.")
    page = show(run)
    assert page.read("tree").count("model call") == 3
    assert page.read("tree", select=seq_of(run, events.FrameStarted)).count("model call") == 4
