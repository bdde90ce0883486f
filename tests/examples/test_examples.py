"""The examples with their scripts and their real tools, on the engine alone."""

import asyncio
from copy import deepcopy

import pytest

from agents_app.adapters import scripted
from agents_app.engine.checks import check
from agents_app.models import Team
from agents_app.runtime import examples, teams
from agents_app.runtime.toolbox import Toolbox
from tests.support.simulation import Simulation

TRAVEL, WEATHER = examples.catalogue()
OFF_SCRIPT = "I am a scripted model"
TO_PARIS = "Book a flight to Paris on 3 June."


def play(document):
    toolbox = Toolbox.load(check(document).valid_spec())

    def model(request):
        return asyncio.run(scripted.call(request, lambda *_: None, lambda _: asyncio.sleep(0)))

    return Simulation(
        document, model, tools=toolbox.tools, run_tool=lambda call: asyncio.run(toolbox.run(call))
    )


def last(run):
    return run.replies[-1][1]


@pytest.mark.parametrize("document", [TRAVEL, WEATHER], ids=["travel", "weather"])
def test_an_example_draws_no_warning_and_says_that_its_data_is_a_sample(document):
    assert check(document).problems == []
    assert "sample data" in document["description"]


@pytest.mark.parametrize(
    ("document", "opening", "agent"),
    [
        (WEATHER, [], "lead"),
        (WEATHER, ["Hello!"], "greeter"),
        (WEATHER, ["Bye"], "farewell"),
        (TRAVEL, [], "planner"),
        (TRAVEL, [TO_PARIS], "flight_booker"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_suggestion_is_in_the_script_and_anything_else_says_that_it_is_not(document, opening, agent):
    def answer(text):
        run = play(document)
        for message in opening:
            run.say(message)
        assert run.state.addressee == agent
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
    edited["agents"][0]["tools"] = ["set_unit"]
    assert "can no longer call `get_weather`" in last(play(edited).say("Weather in Paris?"))


@pytest.mark.django_db
def test_examples_are_loaded_once_and_spare_a_team_of_the_same_name():
    own = teams.publish({**WEATHER, "description": "Mine."})
    examples.load_once()
    teams.delete(Team.objects.get(name="Travel planner"))
    examples.load_once()
    assert [team.latest_version() for team in Team.objects.all()] == [own]


def test_a_scripted_reply_streams_word_by_word_with_pauses():
    run, seen = play(WEATHER).say("Weather in Paris?"), []

    async def pause(seconds):
        seen.append(seconds)

    reply = asyncio.run(scripted.call(run.requests["lead"][-1], lambda text, _: seen.append(text), pause))
    assert seen[:4] == [scripted.SECONDS_TO_THINK, "Here ", scripted.SECONDS_PER_WORD, "Here is "]
    assert seen[-2] == reply.text
