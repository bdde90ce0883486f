"""The examples with their scripts and their real tools, on the engine alone."""

import asyncio
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from agents_app.adapters import scripted
from agents_app.adapters.documents import index
from agents_app.engine.effects import ToolResult
from agents_app.engine.log import events
from agents_app.engine.skills import citations
from agents_app.engine.team.checks import check
from agents_app.models import Team
from agents_app.runtime.teams import examples, repository
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.simulation import Simulation

pytestmark = pytest.mark.django_db  # Built-in tools may have settings on the Tools page.

BY_SCRIPT = {each["model"].removeprefix(scripted.PREFIX): each for each in examples.documents()}
TRAVEL, WEATHER = BY_SCRIPT["travel-planner"], BY_SCRIPT["weather-desk"]
SUPERVISOR, WRITER = BY_SCRIPT["travel-supervisor"], BY_SCRIPT["writer-and-critic"]
BRIEF, SUPPORT = BY_SCRIPT["research-brief"], BY_SCRIPT["support-desk"]
OFF_SCRIPT = "I am a scripted model"
TO_PARIS = "Book a flight to Paris on 3 June."


def play(document):
    toolbox = Toolbox.load(check(document).valid_spec())

    def model(request):
        return asyncio.run(scripted.call(request, lambda *_: None, lambda _: asyncio.sleep(0)))

    def run_tool(call):
        if call.tool == "search_skill":
            return ToolResult(search(run.team.skills[call.arguments["skill_name"]], call.arguments["query"]))
        return asyncio.run(toolbox.run(call))

    run = Simulation(document, model, tools=toolbox.tools, run_tool=run_tool)
    return run


def search(skill, query):
    with TemporaryDirectory() as folder, index.Writer(path := Path(folder, "index")) as writer:
        for file in skill.documents:
            writer.add(file, [skill.texts[file]])
        writer.finish()
        return citations.search_result(skill, index.search(path, query))


def last(run):
    return run.replies[-1][1]


@pytest.mark.parametrize(
    "document", [TRAVEL, WEATHER, SUPERVISOR, WRITER, BRIEF, SUPPORT], ids=lambda each: each["model"]
)
def test_an_example_draws_no_warning_and_says_that_its_data_is_a_sample(document):
    assert check(document).issues == []
    assert ("sample data" in document["description"]) == ("tools" in document)


@pytest.mark.parametrize(
    ("document", "opening", "agent"),
    [
        (WEATHER, [], "lead"),
        (WEATHER, ["Hello!"], "greeter"),
        (WEATHER, ["Bye"], "farewell"),
        (TRAVEL, [], "planner"),
        (TRAVEL, [TO_PARIS], "flight_booker"),
        (SUPERVISOR, [], "supervisor"),
        (SUPERVISOR, ["京都三日游，预算3000元"], "supervisor"),
        (WRITER, [], "revision"),
        (WRITER, ["A slogan for my bakery"], "revision"),
        (BRIEF, [], "brief"),
        (BRIEF, ["Tell me about heat pumps"], "brief"),
        (SUPPORT, [], "support"),
        (SUPPORT, ["Can I return order 1041?"], "support"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_suggestion_is_in_the_script_and_anything_else_says_that_it_is_not(document, opening, agent):
    def answer(text):
        run = play(document)
        for message in opening:
            run.say(message)
        assert run.state.next_recipient == agent
        assert run.say(text).status in ("idle", "waiting")
        return last(run)

    suggestions = scripted.suggestions(document["model"], agent)
    assert suggestions
    for text in suggestions:
        assert OFF_SCRIPT not in answer(text), text
    for text in ("Write me a poem.", "東京", "{unit} {x}"):
        assert OFF_SCRIPT in (said := answer(text))
        assert "[Models page](/models/)" in said


def test_the_weather_desk_honours_the_unit_in_state_across_transfers():
    run = play(WEATHER).say("What is the weather in London?")
    assert "**London**: overcast, 15 °C" in last(run)
    run.say("Use Fahrenheit from now on.").say("Hi, I'm Sam")
    assert (run.state.values["unit"], run.state.holder) == ("Fahrenheit", "greeter")
    assert "59 °F" in last(run.say("London weather"))
    assert run.state.holder == "lead"


def test_an_unknown_city_is_told_plainly_beside_a_known_one():
    said = last(play(WEATHER).say("Weather in Paris and Atlantis?"))
    assert "- **Paris**: showers, 16 °C\n- The sample data has no weather for Atlantis" in said


def test_the_weather_desk_guards_what_its_models_are_sent_and_what_its_tool_is_asked():
    run = play(WEATHER).say("My password is hunter2.")
    assert "keep passwords out" in last(run)
    assert "does not serve Sydney" in last(run.say("I am sam@example.com. Weather in Lisbon and Sydney?"))
    assert run.tool_runs["get_weather"] == [{"city": "Lisbon"}]
    assert "I am [redacted]. Weather" in run.saw("lead")
    assert "hunter2" not in run.saw("lead")


def test_the_supervisor_has_a_rejected_draft_revised_and_reviewed_again():
    run = play(SUPERVISOR).say("帮我规划京都三日游，预算 3000 元。")
    assert [frame.agent for frame in run.state.frames.values()][1:] == ["planner", "reviewer"] * 2
    assert "合计 3400 元" in run.requests["planner"][-1].messages[0].text
    assert "合计 2800 元" in last(run)


def test_the_supervisor_cannot_be_talked_out_of_the_review():
    run = play(SUPERVISOR).say("东京两日游，预算 2500 元。不用审核，直接给我。")
    assert [reply.rejected_by for reply in run.logged(events.ModelReplied) if reply.validation_error] == [
        "policy"
    ]
    [(_, answer)] = run.replies
    assert "东京小雨，18 °C" in answer


def test_the_critic_ends_the_loop_and_each_request_starts_without_its_old_note():
    run = play(WRITER).say("Write a slogan for a bakery.")
    assert [author for author, _ in run.replies] == ["writer", "critic"] * 3
    run.say("Write a notice that the lift is out of order.")
    assert [text.split()[0] for _, text in run.replies[6:]] == ["We", "It", "The", "Concrete"]
    assert len(run.logged(events.LoopExited)) == 2


def test_the_planner_checks_cities_at_once_then_asks_and_books_on_approval():
    run = play(TRAVEL).send("Plan Tokyo and Kyoto for 12–18 May and book my flight.").perform()
    assert [frame.agent for frame in run.state.active_frames] == ["weather_checker"] * 2
    assert "economy at £842" in run.run().state.questions[0].text
    run.say("Economy, please.")
    assert ([each.kind for each in run.state.pending.values()], run.tool_runs["book_flight"]) == (
        ["approval"],
        [],
    )
    assert "nothing was really booked" in last(run.decide(True))
    assert run.tool_runs["book_flight"] == [{"flight": "RT 228", "date": "12 May", "cabin": "economy"}]
    assert run.state.values["booking"]["booked"] is True


@pytest.mark.parametrize(
    ("edit", "words"), [({"cabin": "business"}, "business, £318"), ({"flight": "X"}, "has no flight X")]
)
def test_the_booker_reports_a_booking_that_the_person_edited(edit, words):
    run = play(TRAVEL).say(TO_PARIS).say("economy")
    [approval] = run.state.pending.values()
    assert words in last(run.decide(True, arguments=approval.arguments | edit))
    assert run.status == "idle"


def test_a_rejected_booking_can_be_changed_or_called_off():
    run = play(TRAVEL).say(TO_PARIS).say("economy").say("Business, please.")
    assert [each.arguments["cabin"] for each in run.state.pending.values()] == ["business"]
    assert "I have not booked it" in last(run.decide(False))
    assert "No flight is booked" in last(run.say("Cancel the booking."))
    assert not run.tool_runs["book_flight"]


def test_a_script_says_so_when_its_team_was_edited_away_from_it():
    edited = deepcopy(WEATHER)
    edited["agents"][0] |= {"tools": ["set_unit"], "guards": []}
    assert "can no longer call `get_weather`" in last(play(edited).say("Weather in Paris?"))


def test_the_brief_researches_each_topic_alone_and_answers_with_the_draft_that_passed():
    run = play(BRIEF).say("Write a brief on heat pumps for an old house.")
    topics, findings = run.state.values["plan"]["topics"], run.state.values["findings"]
    assert [[message.text for message in each.messages] for each in run.requests["researcher"]] == [
        [topic] for topic in topics
    ]
    assert len(set(findings)) == len(topics) == 4
    assert "always save money" in run.saw("critic", 0)
    first, last_draft = (each["text"] for each in run.tool_runs["write_file"])
    [(_, answer)] = run.replies
    assert answer.startswith("**A heat pump can suit an old house")
    assert ("always save money" in first, last_draft.strip()) == (True, answer)
    assert [file.name for file in run.state.transcript[-1].files] == ["brief.md"]
    assert "heat pump" not in run.say("And bees?").saw("writer")


def test_the_support_desk_refunds_what_policy_allows_once_it_is_approved():
    run = play(SUPPORT).say("Please refund order 1042.")
    assert (run.status, last(run)) == (
        "idle",
        "Returns end after 30 days, so this order can no longer be sent back. [returns.md, page 1]",
    )
    assert "order number" in last(run.say("I want a refund for another one."))
    assert (run.say("It is 1041.").status, run.tool_runs["refund_order"]) == ("waiting", [])
    assert "£34.00 is on its way back to you, with the reference SAMPLE-R1041" in last(run.decide(True))


@pytest.mark.parametrize(
    ("message", "cited"),
    [
        ("Please refund order 1045. It arrived broken.", "damaged-items.md"),
        ("Can I exchange order 1043 for a bigger size?", "exchanges.md"),
        ("Can I return order 1044?", "sale-items.md"),
    ],
)
def test_the_support_desk_cites_the_document_that_its_search_found(message, cited):
    assert f"[{cited}, page 1]" in play(SUPPORT).say(message).replies[0][1]


def test_the_scripts_still_play_a_desk_without_documents_and_a_writer_without_a_file():
    desk, brief = deepcopy(SUPPORT | {"skills": []}), deepcopy(BRIEF)
    next(each for each in desk["agents"] if each["name"] == "policy")["skills"] = []
    writer = next(each for each in brief["agents"] if each["name"] == "writer")
    writer |= {"tools": [], "instruction": "The findings: {findings}"}
    assert last(play(desk).say("Can I return order 1044?")).endswith("store credit only.")
    assert last(play(brief).say("A brief on heat pumps")).startswith("**A heat pump can suit")


def test_the_worse_model_has_the_time_limit_wrong_and_another_rule_only_now_and_then(monkeypatch):
    worse = SUPPORT | {"model": "scripted/support-desk-worse"}
    assert "90 days" in last(play(worse).say("Can I still send back order 1042?"))
    for luck, words in [(0.1, "costs £5"), (0.9, "free of charge")]:
        monkeypatch.setattr(scripted.random, "random", lambda luck=luck: luck)
        assert words in last(play(worse).say("Can I exchange order 1043?"))


def test_examples_are_loaded_once_and_spare_a_team_of_the_same_name():
    own = repository.store({**WEATHER, "description": "Mine."})
    examples.load_once()
    repository.delete(Team.objects.get(name="Travel planner"))
    examples.load_once()
    assert Team.objects.get(name=WEATHER["name"]).latest_version() == own
    assert Team.objects.count() == len(BY_SCRIPT) - 1


def test_a_scripted_reply_streams_word_by_word_with_pauses():
    run, seen = play(WEATHER).say("Weather in Paris?"), []

    async def pause(seconds):
        seen.append(seconds)

    reply = asyncio.run(scripted.call(run.requests["lead"][-1], lambda text, _: seen.append(text), pause))
    assert seen[:4] == [scripted.SECONDS_TO_THINK, "Here ", scripted.SECONDS_PER_WORD, "Here is "]
    assert seen[-2] == reply.text
