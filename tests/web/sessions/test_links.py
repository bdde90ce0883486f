"""A link to an event opens with that event on the page and marked."""

import re

import pytest

from agents_app.web.sessions.links import event_url
from tests.support.simulation import Simulation
from tests.support.teams import say
from tests.web.sessions.runs import SOLO, trip

MARKED = re.compile(r'class="(?:event-row|frame-card) [^"]* on"')


@pytest.mark.parametrize("filters", [{}, {"level": "conversation", "agent": "greeter"}])
def test_every_event_is_marked_whatever_the_filters(show, filters):
    run = trip()
    page = show(run)
    for entry in run.log:
        assert MARKED.search(page.panes(select=entry.seq, **filters)["timeline"]), entry


def test_selecting_a_row_that_is_on_the_page_adds_no_other(show):
    run = trip()
    page = show(run)
    assert page.read(select=run.state.transcript[-1].seq) == page.read()


def test_a_link_into_a_long_session_moves_the_timeline_and_the_waterfall_there(show):
    run = Simulation(SOLO, lambda request: say("Noted."))
    for number in range(120):
        run.say(f"Message {number}.")
    page, message = show(run), run.state.transcript[40]
    html = page.client.get(event_url(page.session.pk, message.seq)).text
    assert re.search(r'class="event-row message[^"]* on".*?<p>(.*?)</p>', html, re.DOTALL)[1] == "Message 20."
    assert set(re.findall(r'data-(?:from|first)="(\d+)"', html)) == {str(message.seq - 100)}
