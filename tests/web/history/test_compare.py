import uuid
from datetime import timedelta

import pytest

from agents_app.engine import commands
from agents_app.engine.effects import ToolResult
from agents_app.web.history import compare
from tests.support import simulation
from tests.support.histories import answered, desk, paying
from tests.support.session_pages import text_of
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, team, use

pytestmark = pytest.mark.django_db


def page(client, a, b, **query):
    return client.get("/sessions/compare/", {"a": a.pk, "b": b.pk, **query})


def chat(*answers):
    run = Simulation(desk(), {"lead": [say(answer) for answer in answers]})
    for number in range(len(answers)):
        run.say(f"Message {number}")
    return run


def test_differing_words_are_marked_and_totals_set_against_each_other(client, store):
    response = page(
        client, store(answered(answer="Take <rain>.")), store(answered(answer="Take <sun>.", cost=0.1))
    )
    assert "Take &lt;<del>rain</del>&gt;." in response.text
    assert "Take &lt;<ins>sun</ins>&gt;." in response.text
    assert response.context["totals"][2:] == [
        ("Tokens", "120", "120", ""),
        ("Cost", "$0.25", "$0.10", "−$0.15"),
    ]


def test_an_unknown_price_gives_no_difference(client, store):
    response = page(client, store(answered()), store(answered(cost=None)))
    assert response.context["totals"][-1] == ("Cost", "$0.25", "unknown", "")
    assert "They do not diverge" in response.text


def test_a_long_text_is_shown_where_it_differs(client, store):
    filler = "word " * 20_000
    html = page(
        client, *(store(answered(answer=f"{filler}{word} {filler}")) for word in ("left", "right"))
    ).text
    assert "<del>left</del>" in html
    assert len(html) < 20_000


def test_matching_turns_are_hidden_until_asked_for(client, store, monkeypatch):
    monkeypatch.setattr(compare, "PER_PAGE", 4)
    a, b = store(chat("1", "2", "3")), store(chat("1", "2", "three"))
    assert {row.pair.turn for row in page(client, a, b).context["pair_rows"]} == {3}
    everything = page(client, a, b, all=1).context
    assert ({row.pair.turn for row in everything["pair_rows"]}, everything["first_page"]) == ({1, 2}, 2)


def test_sessions_with_no_turn_or_one_with_itself_can_be_compared(client, store):
    empty, session = store(chat()), store(chat("1"))
    assert "Neither session has a turn" in page(client, empty, empty).text
    assert "not in A" in page(client, empty, session).text
    assert "They do not diverge" in page(client, session, session).text


@pytest.mark.parametrize("other", ["", "nonsense", uuid.UUID(int=1)], ids=str)
def test_without_a_second_session_the_list_offers_a_choice(client, store, other):
    session = store(answered())
    response = client.get("/sessions/compare/", {"a": session.pk, "b": other}, follow=True)
    assert response.context["comparing"] == session
    assert ("Session B does not exist" in response.text) == bool(other)


def differences(response):
    """By topic, the HTML of each side."""
    rows = response.context["pair_rows"]
    return {topic: [each and each.html for each in sides] for row in rows for topic, sides in row.differences}


def test_a_result_stands_beside_the_arguments_that_produced_it(client, store):
    edited = paying("Ada").decide(True, arguments={"to": "Bo"})
    found = differences(page(client, store(paying("Ada").decide(True)), store(edited)))
    assert [text_of(side) for side in found["Tool results"]] == [
        "pay to Ada returned pay result",
        "pay to Bo returned pay result",
    ]
    assert text_of(found["You decided"][1]) == "approved with other arguments to Bo"


def test_markdown_and_json_are_rendered_with_their_differences_marked(client, store):
    def compared(*answers):
        return differences(page(client, *(store(answered(answer=each)) for each in answers)))["Said"]

    assert "<strong>light <del>rain</del></strong>" in compared("**light rain** now", "**light snow** now")[0]
    before, after = compared('{"sky": "<b>rain</b>"}', '{"sky": "<b>snow</b>"}')
    assert text_of(before) == "sky <b> rain </b>"
    assert "&lt;b&gt;<ins>snow</ins>" in after


def test_a_difference_that_rendering_would_hide_is_shown_as_written(client, store):
    a, b = store(answered(answer="**rain**")), store(answered(answer="rain"))
    assert "<del>**</del>rain" in differences(page(client, a, b))["Said"][0]

    def looking(last):
        result = ToolResult([*range(500), last])
        return store(Simulation(desk(), {"lead": [use("look"), DONE]}, run_tool=lambda _: result).say("Go"))

    assert (
        "<ins>right</ins>" in differences(page(client, looking("left"), looking("right")))["Tool results"][1]
    )


def test_the_clock_and_the_sessions_id_are_no_divergence(client, store, monkeypatch):
    def run(days, instruction="It is {now}, on {today}, in {session.id}."):
        monkeypatch.setattr(simulation, "START", simulation.START + timedelta(days=days, minutes=7))
        document = team(agent("lead", instruction=instruction), timezone="Asia/Tokyo")
        started = Simulation(document, {"lead": [DONE]}, log=[])
        started.append(commands.start(started.spec, {}, {}, str(uuid.uuid4())))
        return store(started.say("Go"))

    assert "They do not diverge" in page(client, run(0), run(3)).text
    reworded = differences(page(client, run(0), run(3, "It was {now}.")))["Prompt"][1]
    assert "It <ins>was</ins> {now}" in reworded
