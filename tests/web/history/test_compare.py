import uuid

import pytest

from agents_app.web.history import compare
from tests.support.histories import answered, desk
from tests.support.simulation import Simulation
from tests.support.teams import say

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
