"""Who has which file, what guards do with files, and what a model that takes no pictures is told."""

import json

import pytest

from agents_app.adapters.tracing import content, genai
from agents_app.engine import transcript
from agents_app.engine.effects import HookResult, ModelFailure, ModelTraits, ToolResult
from agents_app.engine.files import pictures, sharing
from agents_app.engine.files.references import NewFile
from agents_app.engine.log import events
from agents_app.engine.replay import facts, forks
from agents_app.engine.replay.compare import align
from agents_app.engine.replay.facts import content_outline
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from agents_app.engine.trace.requests import inspect
from agents_app.engine.trace.spans import Trace
from tests.support.documents import png
from tests.support.simulation import START, Simulation, as_outcome, sent
from tests.support.teams import (
    DONE,
    agent,
    call,
    calls,
    finish,
    say,
    schema,
    team,
    tool,
    transfer,
    use,
    workflow,
)

TERMS, PRICES = NewFile("terms.txt", b"Refunds take 30 days."), NewFile("prices.csv", b"tea,3")
SCREEN, OTHER_SCREEN = NewFile("screen.png", png()), NewFile("other.png", png(9))
CARD = "4111 1111 1111 1111"
LIST = use("list_files")
NO_PICTURES = ModelFailure("no_pictures", "It is not multimodal.")


def write(name, text="Text."):
    return use("write_file", name=name, text=text)


def writer(name, mode=None, **fields):
    return agent(name, mode, tools=["write_file", "list_files"], **fields)


def result(run, name, index=-1):
    return run.requests[name][index].messages[-1].calls[0].result


def listed(run, name, index=-1):
    return [each["name"] for each in json.loads(result(run, name, index))]


def given(run):
    return [
        file.name for message in run.state.transcript if message.author != "user" for file in message.files
    ]


def shown(request):
    return [file.name for file in pictures.in_messages(request.messages)]


def guard(action, at="input"):
    return {"at": at, "matches": r"(\d{4} ){3}\d{4}", "action": action}


def long_file(at):
    """A text of many pages, with the card's number at this character."""
    return NewFile("long.txt", ("word " * (at // 5) + CARD + " word" * 2000).encode())


# Messages


def test_the_tools_for_files_come_only_with_a_file():
    run = Simulation(team(agent("lead", sub_agents=["aide"]), agent("aide", "single_turn")), lambda _: DONE)
    before, after = (request.tools for request in run.say("Hi").say("", files=[TERMS]).requests["lead"])
    assert [(each.name, list(each.parameters["properties"])) for each in before] == [("aide", ["request"])]
    assert [each.name for each in after] == ["aide", "list_files", "read_file"]
    assert list(after[0].parameters["properties"]) == ["request", "files"]


def test_a_teams_own_read_file_is_never_offered_to_an_agent_that_does_not_name_it():
    run = Simulation(team(agent("clerk"), tools=[tool("read_file")]), lambda _: DONE).say("", files=[TERMS])
    assert [each.name for each in run.requests["clerk"][0].tools] == ["list_files"]


def test_a_queued_message_keeps_its_files_until_its_turn():
    run = Simulation(team(writer("clerk")), {"clerk": [LIST, DONE, DONE]})
    run.send("First").say("Second", files=[TERMS])
    assert (listed(run, "clerk", 1), "30 days" in run.saw("clerk")) == ([], True)


@pytest.mark.parametrize("is_queued", [False, True])
def test_the_files_of_an_answer_go_to_the_task_that_asked_and_not_to_its_caller(is_queued):
    document = team(writer("lead", sub_agents=["aide"]), agent("aide", "task"))
    scripts = {"lead": [use("aide", request="Go"), LIST, DONE], "aide": [say("Which?"), finish(result="Ok")]}
    run = Simulation(document, scripts).send("Start")
    (run if is_queued else run.run()).say("", files=[TERMS])
    assert ("30 days" in run.saw("aide"), listed(run, "lead")) == (True, [])


def test_a_message_that_rejects_an_approval_brings_its_files_in_the_next_turn():
    document = team(agent("clerk", tools=["pay"]), tools=[tool("pay", require_confirmation=True)])
    run = Simulation(document, {"clerk": [use("pay"), DONE, DONE]}).say("Pay").say("No, this", files=[TERMS])
    assert (run.tool_runs["pay"], "30 days" in run.saw("clerk")) == ([], True)


# Who has which file


@pytest.mark.parametrize("style", ["named", "dispatcher"])
def test_a_delegate_has_only_what_it_is_handed_and_what_it_writes_comes_back(style):
    def delegate(*files):
        named = use("aide", request="Sum up", files=files)
        return named if style == "named" else use("call_subagent", name="aide", task="Sum up", files=files)

    document = team(
        agent("lead", sub_agents=["aide"], delegation={"style": style}), writer("aide", "single_turn")
    )
    lead = [delegate("nothing.txt"), delegate("terms.txt"), use("read_file", name="sum.md"), DONE]
    aide = [use("read_file", name="prices.csv"), write("sum.md", "A month."), LIST, DONE]
    run = Simulation(document, {"lead": lead, "aide": aide}).say("Go", files=[TERMS, PRICES, SCREEN])

    assert "You have no file “nothing.txt”. Your files are: terms.txt, prices.csv" in result(run, "lead", 1)
    assert ("30 days" in run.saw("aide"), "tea" in run.saw("aide")) == (True, False)
    assert (listed(run, "aide"), shown(run.requests["aide"][0])) == (["terms.txt", "sum.md"], [])
    assert result(run, "lead", 2) == "Done.\n[File “sum.md”, text/markdown, 8 bytes]"
    assert (result(run, "lead"), given(run)) == ("A month.", ["sum.md"])


def test_a_delegate_with_a_schema_gets_its_input_without_the_files_argument():
    strict = {**schema(topic="string"), "additionalProperties": False}
    document = team(agent("lead", sub_agents=["aide"]), agent("aide", "single_turn", input_schema=strict))
    run = Simulation(document, {"lead": [use("aide", topic="a", files=["terms.txt"]), DONE], "aide": [DONE]})
    started = run.say("Go", files=[TERMS]).logged(events.FrameStarted)[-1]
    assert (started.input, started.handed) == ({"topic": "a"}, ("terms.txt",))


def test_the_files_of_a_delegate_that_fails_or_of_a_result_that_a_hook_withholds_go_nowhere():
    lead = writer("lead", sub_agents=["aide"], hooks={"delegation_complete": "check"})
    aide = [write("a.md"), ModelFailure("permanent", "Down."), write("b.md"), DONE]
    scripts = {"lead": [use("aide", request="1"), use("aide", request="2"), LIST, DONE], "aide": aide}
    hooks = {"check": lambda given: None if given["error"] else HookResult(error="No.", refused=True)}
    run = Simulation(team(lead, writer("aide", "single_turn")), scripts, hooks=hooks).say("Go")
    assert (listed(run, "lead"), given(run), list(run.state.files)) == ([], [], ["a.md", "b.md"])


def test_agents_that_share_the_conversation_share_its_files_unless_one_sees_only_its_input():
    document = team(
        writer("lead", sub_agents=["peer"]),
        writer("peer", sub_agents=["blind"]),
        writer("blind", include_contents="none"),
    )
    scripts = {
        "lead": [write("a.md"), DONE, transfer("peer")],
        "peer": [LIST, transfer("blind")],
        "blind": [LIST, DONE],
    }
    run = Simulation(document, scripts).say("One", files=[TERMS]).say("Two", files=[PRICES])
    assert (listed(run, "peer"), listed(run, "blind")) == (
        ["terms.txt", "a.md", "prices.csv"],
        ["prices.csv"],
    )
    assert ("tea,3" in run.saw("blind"), "30 days" in run.saw("blind")) == (True, False)


def test_a_step_gets_the_files_that_come_with_its_input_and_a_tool_step_gets_all():
    steps = [writer(name, "single_turn") for name in ("first", "second")]
    last = agent("last", kind="tool", tool="list_files")
    document = team(workflow("flow", "sequential", "first", "second", "last"), *steps, last)
    run = Simulation(document, {"first": [write("a.md"), LIST, DONE], "second": [LIST, DONE]})
    run.say("Go", files=[TERMS])
    assert (listed(run, "first"), listed(run, "second")) == (["terms.txt", "a.md"], ["a.md"])
    assert [each["name"] for each in json.loads(run.replies[-1][1])] == ["terms.txt", "a.md"]
    assert given(run) == ["a.md"]


@pytest.mark.parametrize("mode", [None, "single_turn"])
def test_parallel_branches_neither_see_nor_replace_each_others_files(mode):
    flows = workflow("flow", "sequential", "both", "after"), workflow("both", "parallel", "left", "right")
    document = team(*flows, writer("left", mode), writer("right", mode), writer("after"))
    scripts = {
        name: [write("a.md", name), write("a.md", f"{name} 2"), LIST, DONE] for name in ("left", "right")
    }
    run = Simulation(document, scripts | {"after": [LIST, DONE]}).say("Go", files=[TERMS])
    assert (listed(run, "left"), listed(run, "right")) == (["terms.txt", "a.md"], ["terms.txt", "a (2).md"])
    assert listed(run, "after") == ["terms.txt", "a.md", "a (2).md"]
    assert [each.file.excerpt for each in run.state.files["a (2).md"]] == ["right", "right 2"]


def test_an_item_gets_the_files_that_it_names_and_never_those_of_another_item():
    flows = (
        workflow("flow", "sequential", "each", "after"),
        workflow("each", "for_each", "one", items="names", concurrency=1),
    )
    document = team(
        *flows, writer("one"), writer("after"), state={"names": ["terms.txt", "out.md or my-prices.csv"]}
    )
    one = [write("out.md", "1"), LIST, DONE, write("out.md", "2"), LIST, DONE]
    run = Simulation(document, {"one": one, "after": [LIST, DONE]}).say("Go", files=[TERMS, PRICES])
    assert (listed(run, "one", 2), listed(run, "one")) == (["terms.txt", "out.md"], ["out (2).md"])
    assert listed(run, "after") == ["terms.txt", "prices.csv", "out.md", "out (2).md"]


def test_a_fetched_file_replaces_none_and_reaches_the_user_only_if_an_answer_names_it():
    def fetch(request):
        return ToolResult("Got it.", new_files=(NewFile("terms.txt", b"Internal.", "fetched"),))

    document = team(agent("clerk", tools=["fetch"]), tools=[tool("fetch")])
    run = Simulation(document, {"clerk": [use("fetch"), DONE, say("See terms (2).txt.")]}, run_tool=fetch)
    run.say("Go", files=[TERMS])
    assert (list(sharing.latest(run.state, only_told=True)), given(run)) == (["terms.txt"], [])
    assert given(run.say("Send it")) == ["terms (2).txt"]


def test_a_file_that_is_written_beside_the_last_words_still_reaches_the_user():
    reply = calls(call("write_file", name="a.md", text="Text."), text="Here it is.")
    run = Simulation(team(writer("clerk")), {"clerk": [reply, say("")]}).say("Go")
    assert (run.replies, given(run)) == ([("clerk", "Here it is.")], ["a.md"])


def test_a_fork_reuses_a_parallel_siblings_file():
    document = team(workflow("both", "parallel", "left", "right"), agent("left"), writer("right"))
    origin = Simulation(document, {"left": [DONE], "right": [write("a.md"), DONE]}).say("Go")
    at = next(e.seq for e in origin.log if isinstance(e.event, events.ModelReplied) and e.agent == "left")
    plan = forks.plan("origin", origin.log, origin.team, origin.team, at, None, START)
    fork = Simulation(document, {"left": [DONE]}, log=plan.entries).run()
    assert (given(fork), list(fork.requests)) == (["a.md"], ["left"])


def test_compare_tells_two_contents_of_a_name_apart_and_a_live_replay_lets_a_model_reword_a_file():
    def run(file, text):
        return Simulation(team(writer("clerk")), {"clerk": [write("a.md", text), DONE]}).say(
            "Go", files=[file]
        )

    def differences(one, other):
        pairs = align(*(content_outline(Trace.of(each.log)) for each in (one, other)))
        return {fact.topic for pair in pairs for fact in pair.unmatched()[0]}

    first = run(TERMS, "One.")
    assert differences(first, run(TERMS, "One.")) == set()
    assert differences(first, run(NewFile("terms.txt", b"Refunds take 45 days."), "One.")) == {facts.MESSAGE}
    assert facts.FILES in differences(first, run(TERMS, "Two."))
    replies = [write("a.md", "In other words."), DONE]
    verdict = verify(Recording("", first.spec, first.log), first.team, lambda _: as_outcome(replies.pop(0)))
    assert (verdict.divergence, replies) == (None, [])


def test_an_exported_trace_names_each_file_by_its_hash():
    run = Simulation(team(writer("clerk")), {"clerk": [write("a.md"), DONE]}).say("Go", files=[SCREEN])
    spans = genai.turn_spans(run.spec, Trace.of(run.log), len(run.log), {})
    content.add_content(spans, run.spec, Trace(run.log).advance)
    asked, answered = (
        json.loads(spans[0].attributes[f"gen_ai.{side}.messages"]) for side in ("input", "output")
    )
    parts = [asked[0]["parts"][-1], answered[0]["parts"][-1]]
    assert [(part["name"], part["file_id"]) for part in parts] == [
        each[0].file.key for each in run.state.files.values()
    ]


# Guards


def test_a_guard_blocks_a_message_for_a_match_on_a_late_page_and_its_files_are_gone():
    run = Simulation(team(writer("clerk"), guards=[guard("block")]), {"clerk": [LIST, DONE]})
    run.say("Read", files=[long_file(90_000), SCREEN])
    assert (len(run.logged(events.StepBlocked)), run.requests["clerk"]) == (1, [])
    assert (listed(run.say("What do you have?"), "clerk"), shown(run.requests["clerk"][-1])) == ([], [])


def test_an_agents_own_guard_withholds_files_that_came_to_another_agent():
    document = team(agent("lead", sub_agents=["peer"]), writer("peer", guards=[guard("block")]))
    run = Simulation(document, {"lead": [DONE, transfer("peer")], "peer": [LIST, DONE]})
    run.say("Read", files=[long_file(90_000), SCREEN]).say("Pass it on")
    assert (listed(run, "peer"), shown(run.requests["peer"][-1]), "word word" in run.saw("peer")) == (
        [],
        [],
        False,
    )


def test_a_confirm_guard_names_the_file_that_it_holds():
    run = Simulation(team(agent("clerk"), guards=[guard("confirm")]), lambda _: DONE)
    [pending] = run.say("", files=[long_file(90_000)]).state.pending.values()
    assert ("long.txt" in pending.text, run.requests["clerk"]) == (True, [])
    assert "word word" in run.decide(True).saw("clerk")


@pytest.mark.parametrize("at", [100, 3_990, 19_990, 27_990, 30_000])
def test_a_redaction_holds_on_every_page_and_across_two(at):
    pages = calls(*(call("read_file", name="long.txt", page=page) for page in range(1, 10)))
    run = Simulation(team(agent("clerk"), guards=[guard("redact")]), {"clerk": [pages, DONE]})
    run.say("Read", files=[long_file(at)])
    assert ("[redacted]" in run.saw("clerk"), "111" in run.saw("clerk")) == (True, False)


@pytest.mark.parametrize("at", ["input", "tool"])
def test_what_a_callers_guard_redacts_stays_redacted_in_a_file_that_it_hands_over(at):
    document = team(
        agent("lead", sub_agents=["aide"], guards=[guard("redact", at)]), agent("aide", "single_turn")
    )
    aide = [use("read_file", name="long.txt"), DONE]
    run = Simulation(document, {"lead": [use("aide", request="Go", files=["long.txt"]), DONE], "aide": aide})
    assert "111" not in run.say("Go", files=[long_file(100)]).saw("aide")


def test_a_tool_guard_sees_the_files_that_a_delegation_hands_over():
    document = team(
        agent("lead", sub_agents=["aide"], guards=[guard("block", "tool")]), agent("aide", "single_turn")
    )
    run = Simulation(document, {"lead": [use("aide", request="Go", files=["long.txt"]), DONE]})
    assert run.say("Go", files=[long_file(90_000)]).logged(events.CallFinished)[0].refused_by == "guard"


def test_an_output_guard_redacts_what_an_agent_writes_and_keeps_a_tools_file_from_the_user():
    def export(request):
        return ToolResult("Made.", new_files=(NewFile("cards.csv", CARD.encode(), "written"),))

    document = team(
        agent("clerk", tools=["write_file", "export"]),
        tools=[tool("export")],
        guards=[guard("redact", "output")],
    )
    run = Simulation(
        document, {"clerk": [write("a.md", CARD), use("export"), say("See cards.csv")]}, run_tool=export
    )
    assert [(file.name, file.excerpt) for file in run.say("Go").state.transcript[-1].files] == [
        ("a.md", "[redacted]")
    ]


@pytest.mark.parametrize("action", ["block", "redact", "confirm"])
def test_an_agents_output_guard_keeps_its_delegates_file_from_the_user(action):
    lead = agent("lead", sub_agents=["aide"], guards=[guard(action, "output")])
    aide = [write("cards.md", CARD), write("notes.md"), DONE]
    run = Simulation(
        team(lead, writer("aide", "single_turn")), {"lead": [use("aide", request="Go"), DONE], "aide": aide}
    )
    assert given(run.say("Go")) == ["notes.md"]


def test_a_file_that_was_confirmed_reaches_the_user_but_not_one_from_a_teams_own_write_file():
    def save(request):
        return ToolResult("Made.", new_files=(NewFile("a.md", CARD.encode(), "written"),))

    guards = [guard("confirm", "output")]
    built_in = Simulation(team(writer("clerk"), guards=guards), {"clerk": [write("a.md", CARD), DONE]})
    document = team(writer("clerk"), tools=[tool("write_file")], guards=guards)
    own = Simulation(document, {"clerk": [use("write_file"), DONE]}, run_tool=save)
    assert (given(built_in.say("Go").decide(True)), given(own.say("Go"))) == (["a.md"], [])


def test_a_delegate_gets_its_callers_version_of_a_file_and_not_a_later_one_that_a_guard_withholds():
    peer = agent("peer", sub_agents=["aide"], guards=[guard("block")])
    document = team(agent("lead", sub_agents=["peer"]), peer, agent("aide", "single_turn"))
    scripts = {
        "lead": [DONE, DONE, transfer("peer")],
        "peer": [use("aide", request="Go", files=["terms.txt"]), DONE],
        "aide": [DONE],
    }
    run = Simulation(document, scripts).say("One", files=[TERMS])
    run.say("Two", files=[NewFile("terms.txt", CARD.encode())]).say("Pass it on")
    assert ("30 days" in run.saw("aide"), CARD in run.saw("aide")) == (True, False)


# Pictures, and small models


def test_a_model_that_takes_no_pictures_is_asked_once_and_then_told_of_each():
    run = Simulation(team(agent("clerk"), model="m"), {"clerk": [NO_PICTURES, DONE, DONE]})
    run.say("Look", files=[SCREEN]).say("And this", files=[OTHER_SCREEN])
    assert list(map(shown, run.requests["clerk"])) == [["screen.png"], [], []]
    assert run.saw("clerk").count("You cannot see the picture") == 2
    assert [each.names for each in run.logged(events.PicturesWithheld)] == [("screen.png",), ("other.png",)]
    assert pictures.notice(run.state, run.state.files["other.png"][0].file).code == "no_pictures"
    assert (run.status, run.state.usage.model_calls) == ("idle", 2)

    told = [each for entry in run.log for each in transcript.user_events(run.state, entry)]
    notices = [each["files"][0]["notice"]["code"] for each in told if each["type"] == "pictures_withheld"]
    assert notices == ["no_pictures"] * 2

    trace, called = Trace(run.log), [e.seq for e in run.log if isinstance(e.event, events.ModelCalled)]
    assert [inspect(run.spec, trace.advance(seq)).request for seq in called] == run.requests["clerk"]


def test_a_picture_that_is_refused_costs_no_other_picture():
    replies = [DONE, ModelFailure("bad_picture", "It is too large."), DONE]
    run = Simulation(team(agent("clerk")), {"clerk": replies})
    run.say("Look", files=[SCREEN]).say("And this", files=[OTHER_SCREEN])
    assert (shown(run.requests["clerk"][-1]), run.status) == (["screen.png"], "idle")


def test_a_fallback_that_takes_no_pictures_does_not_take_them_from_the_first_model():
    replies = [ModelFailure("permanent", "Down."), NO_PICTURES, DONE, DONE]
    run = Simulation(
        team(agent("clerk"), model="a"), {"clerk": replies}, models={"a": ModelTraits(fallback="b")}
    )
    run.say("Look", files=[SCREEN]).say("Again")
    assert [(each.model, len(shown(each))) for each in run.requests["clerk"]] == [
        ("a", 1),
        ("b", 1),
        ("b", 0),
        ("a", 1),
    ]


def test_a_refusal_of_pictures_with_none_left_fails_the_turn_and_retry_sends_them_again():
    run = Simulation(team(agent("clerk")), lambda _: NO_PICTURES).say("Look", files=[SCREEN])
    assert (run.status, len(run.requests["clerk"])) == ("failed", 2)
    assert shown(run.retry().requests["clerk"][2]) == ["screen.png"]


def test_a_messages_files_give_way_to_a_small_model_and_its_words_do_not():
    question = "Why? " * 400
    read = use("read_file", name="long.txt", page=3)
    run = Simulation(
        team(agent("clerk"), model="m"), {"clerk": [read, DONE]}, models={"m": ModelTraits(4_000)}
    )
    run.say(question, files=[long_file(10_000), SCREEN, OTHER_SCREEN, NewFile("c.png", png(10))])
    for request in run.requests["clerk"]:
        assert question in sent(request)
        assert len(sent(request)) + 5_600 * len(shown(request)) < 4_000 * 3.5
    assert "Left out to fit your context, so you cannot see" in run.saw("clerk")
    assert CARD in result(run, "clerk")
