"""Anyone who can read a session may rate and tag it."""

from agents_app.models import Session
from tests.support.session_pages import SessionPage, store, text_of
from tests.support.simulation import Simulation
from tests.support.teams import agent, say, team

OWN_RATING = 'aria-pressed="true">No<'


def test_a_viewer_rates_and_tags_a_recording_and_others_see_whose_rating_it_is(vi, bo, browser_of):
    document = team(agent("lead"))
    run = Simulation(document, {"lead": [say("Five.")]}).say("Two and two?")
    session, seq = store(document, run.log, source=Session.Source.IMPORTED), run.state.transcript[-1].seq
    viewer, other = (SessionPage(browser_of(person), session) for person in (vi, bo))
    assert viewer.post("rate", seq, rating="down").status_code == 204
    assert viewer.post("tags", name="maths").status_code == 200
    assert OWN_RATING in viewer.get("detail").text

    seen = other.get("detail").text
    assert OWN_RATING not in seen
    assert "Not helpful for vi" in text_of(seen)
    assert "data-has-rated" not in seen  # So this reader shares one live rendering with all the others.
    other.post("rate", seq, withdraw=1)
    assert session.ratings.get().by == "vi"
