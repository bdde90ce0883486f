import re
from dataclasses import replace

import pytest

from agents_app.engine import commands
from agents_app.engine.effects import ModelFailure, ModelReply, ModelTraits, ToolResult, Usage
from agents_app.engine.files.references import File
from agents_app.engine.history import LEFT_OUT
from agents_app.engine.log import events
from agents_app.engine.loop import build_effect
from agents_app.engine.replay import forks, recordings
from agents_app.engine.replay.facts import content_outline
from agents_app.engine.replay.verify import verify
from agents_app.engine.team.checks import check
from agents_app.engine.trace.requests import inspect
from agents_app.engine.trace.spans import Trace
from tests.support.simulation import START, Simulation, as_outcome, sent
from tests.support.skills import carry, files
from tests.support.teams import agent, say, schema, team, tool, use, workflow

FILLER = "The weather was mild and nothing else happened. "
DESK = team(
    agent("desk", tools=["read"]),
    tools=[tool("read", schema(page="integer"))],
    model="small",
    compaction={"keep_turns": 2},
)


def facts_in(request):
    return " ".join(dict.fromkeys(re.findall(r"FACT-\w+", sent(request))))


class Provider:
    """Refuses what exceeds a model's context. Its summaries can keep only the facts that they are sent."""

    def __init__(self, answer=lambda request: say("Noted."), summarise=None, **contexts):
        self.answer, self.contexts = answer, {"small": 2000, **contexts}
        self.summarise = summarise or (lambda request: say(f"Known: {facts_in(request)}"))
        self.replies, self.summaries, self.refused = [], [], []

    def __call__(self, request):
        if len(sent(request).encode()) > 4 * self.contexts[request.model]:
            self.refused.append(request)
            return ModelFailure("too_long", "The context is full.")
        is_summary = request.purpose == "summary"
        (self.summaries if is_summary else self.replies).append(request)
        return (self.summarise if is_summary else self.answer)(request)

    def run(self, document=DESK, is_known=True, **options):
        models = {name: ModelTraits(size) for name, size in self.contexts.items() if is_known}
        return Simulation(document, self, models=models, **options)

    @property
    def last(self):
        return sent(self.replies[-1])


def chat(run, turns, first="My code is FACT-first.", length=12):
    run.say(first)
    for number in range(2, turns + 1):
        run.say(f"Message {number}. {FILLER * length}")
    return run


def until_summarising(run):
    """Chat until a summary is in flight."""
    run.say("My code is FACT-first.")
    while not any(work.event.is_summary for work in run.run().send(FILLER * 12).state.in_flight.values()):
        assert len(run.state.turns) < 30
    return run


def reader(pages, first=()):
    steps = iter([*first, *(use("read", page=number) for number in range(pages))])
    return lambda request: next(steps, say("Read."))


def page_of(length):
    return lambda request: ToolResult(f"{FILLER * length} FACT-p{request.arguments['page']}")


def kinds(run):
    return [problem.kind for problem in run.state.problems]


@pytest.mark.parametrize("is_known", [True, False])
def test_200_turns_on_an_8000_token_model_still_know_the_first_fact(is_known):
    provider = Provider(small=8000)
    run = chat(provider.run(is_known=is_known), 200)
    assert "FACT-first" in provider.last
    assert "My code is" not in provider.last
    assert run.replies == [("desk", "Noted.")] * 200
    assert (kinds(run), bool(provider.refused)) == ([], not is_known)
    assert 4 <= len(provider.summaries) <= 10
    assert run.state.usage.model_calls == 200 + len(provider.summaries) + len(provider.refused)
    assert run.state.usage.input_tokens == 10 * (200 + len(provider.summaries))
    assert not any(request.streams or request.tools for request in provider.summaries)


@pytest.mark.parametrize("keep", [0, 2])
def test_the_latest_turns_stay_word_for_word(keep):
    provider = Provider()
    run = until_summarising(provider.run({**DESK, "compaction": {"keep_turns": keep}})).run()
    summary, *kept = provider.replies[-1].messages
    assert summary.text.endswith("Known: FACT-first")
    assert len(kept) == 2 * keep + 1
    assert run.logged(events.HistoryCompacted)[0].summarised == 2 * (len(run.state.turns) - keep - 1)


@pytest.mark.parametrize("is_known", [True, False])
def test_a_long_tool_loop_keeps_its_request_its_skill_and_what_it_found(is_known):
    skill = carry(files("errand", {}, body="Always count in dozens."))
    document = {**DESK, "agents": [agent("desk", tools=["read"], skills=["errand"])], "skills": [skill]}
    provider = Provider(reader(30, [use("load_skill", skill_name="errand")]))
    run = provider.run(document, is_known, run_tool=page_of(20)).say("Read the whole book.")
    assert (run.replies, kinds(run)) == ([("desk", "Read.")], [])
    assert set(facts_in(provider.replies[-1]).split()) == {f"FACT-p{number}" for number in range(30)}
    assert all("Read the whole book." in sent(request) for request in provider.replies)
    assert all("count in dozens" in sent(request) for request in provider.replies[1:])
    assert provider.replies[-1].messages[-1].calls[0].result.endswith("FACT-p29")


@pytest.mark.parametrize("is_known", [True, False])
def test_a_result_too_long_for_the_summariser_is_taken_in_pieces(is_known):
    text = " ".join(f"FACT-{number} {'天气很好。' * 40}" for number in range(40))
    provider = Provider(reader(1), small=8000, tiny=1000)
    document = {**DESK, "compaction": {"keep_turns": 0, "model": "tiny"}}
    run = provider.run(document, is_known, run_tool=lambda request: ToolResult(text)).say("Read.")
    run.say(FILLER * 200)
    assert {request.model for request in provider.summaries} == {"tiny"}
    assert bool(provider.refused) == (not is_known)
    pieces = (request.messages[0].text.partition("Transcript:\n")[2] for request in provider.summaries)
    assert text in "".join(piece.rpartition("\n\n[Retinue]")[0] for piece in pieces)
    assert "FACT-39" in provider.last


@pytest.mark.parametrize("compaction", [{}, None])
def test_the_names_of_files_stay_known_whatever_the_summary_says(compaction):
    provider = Provider()
    run = provider.run({**DESK, "compaction": compaction})
    file = File(
        name="lease.pdf", hash="1", size=9, type="application/pdf", pages=1, excerpt="The rent is 900."
    )
    chat(run.append(commands.send(run.state, "Read this.", files=[file])).run(), 20)
    assert "The rent" not in provider.last
    assert "read_file: “lease.pdf”" in provider.last
    assert any("The rent is 900." in sent(each) for each in provider.summaries) == (compaction is not None)


def test_summaries_do_not_use_up_the_calls_of_a_turn():
    provider = Provider()
    run = chat(provider.run({**DESK, "limits": {"model_calls": 1}}), 40)
    assert len(run.replies) == 40
    assert "FACT-first" in provider.last


def test_a_summary_counts_towards_the_cost_limit():
    provider = Provider(summarise=lambda request: ModelReply("Known.", usage=Usage(cost=2)))
    run = until_summarising(provider.run({**DESK, "limits": {"cost": 1}})).run()
    assert (run.state.awaits_budget, len(provider.summaries)) == (True, 1)
    assert run.state.usage_by_agent["desk"].known_cost == 2


@pytest.mark.parametrize(
    "outcome",
    [
        ModelFailure("permanent", "No such model."),
        ModelFailure("rate_limited", "Busy."),
        ModelFailure("too_long", "Too long."),
        ModelReply(" "),
        ModelReply("Cut", truncated=True),
        ModelReply(FILLER * 200),
    ],
)
def test_if_summarising_fails_the_history_is_trimmed_and_it_is_not_tried_on_every_call(outcome):
    provider = Provider(summarise=lambda request: outcome)
    run = chat(provider.run(), 40, length=60)
    assert len(run.replies) == 40
    assert LEFT_OUT in provider.last
    assert set(kinds(run)) == {"history_trimmed"}
    assert "Summarising it failed." in run.state.problems[0].text
    assert 1 <= len(provider.summaries) <= 4 * 3


def test_a_later_summary_brings_back_what_a_trim_left_out():
    provider = Provider()
    working, provider.summarise = provider.summarise, lambda request: ModelFailure("permanent", "Down.")
    run = until_summarising(provider.run()).run()
    assert "FACT-first" not in provider.last
    provider.summarise = working
    chat(run, 5, "Hello.", length=1)
    assert "FACT-first" in provider.last
    assert LEFT_OUT not in provider.last


def test_a_request_that_leaves_no_room_for_the_summary_is_still_answered():
    provider = Provider(summarise=lambda request: say(f"{facts_in(request)} {FILLER * 30}"))
    run = chat(provider.run(), 20).say(FILLER * 135)
    assert (run.status, "FACT-first" in provider.last) == ("idle", False)
    run.say("And now?")
    assert "FACT-first" in provider.last


def test_guards_hold_in_what_the_summariser_is_sent():
    guards = [
        {"at": "input", "matches": r"\d{4}-\d{4}", "action": "redact"},
        {"at": "input", "matches": "forbidden", "action": "block"},
    ]
    provider = Provider(reader(1))
    run = provider.run({**DESK, "guards": guards}, run_tool=lambda request: ToolResult("Card 5555-6666"))
    chat(run.say("The forbidden FACT-blocked."), 20, "FACT-first, and my card is 1111-2222.")
    everything = "".join(map(sent, provider.summaries))
    assert "FACT-first" in everything
    assert not re.search("1111|5555|FACT-blocked", everything)


def test_a_summary_is_dropped_if_another_agents_guard_then_blocks_a_message_in_it():
    guard = {"at": "input", "matches": "FACT-bad", "action": "block"}
    document = {
        **DESK,
        "root": "line",
        "agents": [
            workflow("line", "sequential", "desk", "gate"),
            *DESK["agents"],
            agent("gate", guards=[guard]),
        ],
    }
    provider = Provider(reader(12))
    run = provider.run(document, run_tool=page_of(20)).say("Read about FACT-bad.")
    assert "FACT-bad" in run.state.summaries[max(run.state.summaries)].text
    del provider.replies[:]
    run.say("Go on.")
    assert {request.agent for request in provider.replies} == {"desk", "gate"}
    assert all("FACT-bad" not in sent(each) and "FACT-p0" in sent(each) for each in provider.replies)


def test_a_summary_holds_only_what_its_agent_could_see():
    members = [workflow("both", "parallel", "left", "right"), agent("left"), agent("right")]
    provider = Provider(lambda request: say(f"FACT-{request.agent}"))
    chat(provider.run(team(*members, model="small", compaction={})), 20)
    assert {(request.agent, facts_in(request)) for request in provider.summaries} == {
        ("left", "FACT-first FACT-left"),
        ("right", "FACT-first FACT-right"),
    }


def test_an_agent_that_sees_only_its_input_gets_no_summary_of_an_earlier_turn():
    provider = Provider(reader(12))
    document = {**DESK, "agents": [agent("desk", tools=["read"], include_contents="none")]}
    run = provider.run(document, run_tool=page_of(20)).say("Read.")
    assert "FACT-p0" in provider.last
    run.say("Again.")
    assert [message.text for message in provider.replies[-1].messages] == ["Again."]


def test_an_agent_can_do_without_and_is_then_told_that_history_was_left_out():
    provider = Provider()
    run = chat(provider.run({**DESK, "agents": [agent("desk", compaction={"enabled": False})]}), 20)
    assert (provider.summaries, set(kinds(run))) == ([], {"history_trimmed"})
    assert LEFT_OUT in provider.replies[-1].messages[0].text


def test_a_call_from_an_earlier_release_is_shown_without_the_note_that_it_never_had():
    run = chat(Provider().run({**DESK, "compaction": None}), 20).send("Hello.")
    (work,) = run.state.in_flight.values()
    work.event = replace(work.event, preface="")
    assert build_effect(run.spec, run.state, work).messages[0].text.startswith("Message")


def test_a_summary_that_a_crash_interrupts_is_asked_for_again():
    provider = Provider()
    run = until_summarising(provider.run())
    inspection = inspect(run.spec, Trace.of(run.log))
    run.crash().run()
    assert provider.summaries[0] == inspection.request
    assert (run.status, "FACT-first" in provider.last) == ("idle", True)
    shown = inspect(run.spec, Trace(run.log).advance(run.log[-4].seq))
    assert (shown.request, shown.history[0].title) == (provider.replies[-1], "Summary")


@pytest.mark.parametrize("is_known", [True, False])
def test_a_recording_with_summaries_verifies_on_any_server(is_known):
    provider = Provider()
    run = chat(provider.run(is_known=is_known), 20)
    recording = recordings.parse(recordings.Recording("", run.spec, run.log).document())
    for models in ({}, run.team.models, {"small": ModelTraits(500)}):
        verdict = verify(recording, replace(run.team, models=models))
        assert (verdict.divergence, verdict.changed_prompts) == (None, [])
    again = Provider()
    verdict = verify(recording, run.team, lambda request: as_outcome(again(request)))
    assert (verdict.divergence, verdict.changed_prompts, again.summaries) == (None, [], provider.summaries)


def test_a_fork_can_edit_a_summary_and_compare_shows_it_apart_from_what_was_said():
    provider = Provider()
    run = until_summarising(provider.run()).run()
    edit = forks.Edit("text", "Known: FACT-edited")
    plan = forks.plan("origin", run.log, run.team, run.team, max(run.state.summaries), edit, START)
    fork = provider.run(log=plan.entries).run()
    assert (facts_in(provider.replies[-1]), fork.replies) == ("FACT-edited", run.replies)
    (desk,) = content_outline(Trace.of(fork.log)).turns[-1].children
    facts = {topic.name: [fact.text for fact in found] for topic, found in desk.facts.items()}
    assert (facts["Said"], facts["Summary of its history"][-1]) == (["Noted."], "Known: FACT-edited")


def test_the_setting_is_written_out_only_where_it_is_given():
    assert check({**DESK, "compaction": {}}).valid_spec().document()["compaction"] == {"keep_turns": 2}
    assert "compaction" not in check(team(agent("desk"))).valid_spec().document()


@pytest.mark.parametrize("setting", [{"keep_turns": -1}, {"keep_turns": "some"}, {"turns": 2}, "yes"])
def test_a_bad_setting_is_named(setting):
    (issue,) = [issue for issue in check({**DESK, "compaction": setting}).issues if issue.is_error]
    assert "compaction" in issue.message
