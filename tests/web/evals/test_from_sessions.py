"""The dialog that makes cases of sessions."""

import html
import re

import pytest

from agents_app.models import EvalCase, EvalSet, Session
from agents_app.runtime.teams import repository
from tests.support import session_pages
from tests.support.markup import filled_in
from tests.support.session_pages import text_of
from tests.support.simulation import Simulation
from tests.support.teams import agent, say, team, use

pytestmark = pytest.mark.django_db

ADDRESS = "/evals/from-sessions/"


def stored(*replies, name="Shop"):
    run = Simulation(document := team(agent("desk"), name=name), {"desk": list(replies)})
    if replies:
        run.say("Can I return it?")
    return session_pages.store(document, run.log)


def submit(client, address, **changes):
    return client.post(address, filled_in(client.get(address)) | changes)


def test_a_session_is_judged_against_its_answer_and_added_only_once(client):
    address = f"{ADDRESS}?id={stored(say('30 days.')).pk}"
    assert "The answers that were given count as right." in client.get(address).text
    assert "Added 1 case to From sessions" in text_of(submit(client, address).text)
    assert EvalCase.objects.get().document["expect"] == [{"agrees_with": "30 days."}]

    again = submit(client, address, reference="checks", **{"expect-0-contains": "Sorry"})
    assert "It already had a case from 1 session" in text_of(again.text)
    assert (filled_in(again)["expect-0-contains"], EvalCase.objects.count()) == (["Sorry"], 1)


def test_the_sessions_of_a_problem_need_a_stated_expectation(client):
    stored(say("Fine."))
    for _ in range(2):
        stored(use("unknown_tool"), say("90 days."))
    address = html.unescape(re.search(rf'hx-get="({ADDRESS}.*?)"', client.get("/overview/").text)[1])
    dialog = client.get(address)
    assert "All of these had a problem" in text_of(dialog.text)
    assert filled_in(dialog)["reference"] == ["checks"]
    assert "Say what should happen" in submit(client, address).text
    assert not EvalSet.objects.exists()

    submit(client, address, **{"expect-0-contains": "30 days"})
    assert EvalSet.objects.get().name == "Tool error in desk"
    assert [case.document["expect"] for case in EvalCase.objects.all()] == [[{"contains": "30 days"}]] * 2


def test_each_teams_sessions_go_to_its_own_set_and_the_rest_are_reported(client):
    stored(say("Yes."))
    stored()
    stored(say("Yes."), name="Bank")
    stored(name="Silent")
    unwanted = stored(say("Yes."), name="Unwanted").version.team_id
    repository.delete(stored(say("Yes."), name="Gone").version.team)

    report = text_of(submit(client, f"{ADDRESS}?all=1", **{f"team-{unwanted}-eval_set": "none"}).text)
    assert sorted(EvalCase.objects.values_list("eval_set__team__name", flat=True)) == ["Bank", "Shop"]
    assert EvalSet.objects.count() == 2
    for sentence in ("has no message yet", "No session of Silent could", "1 session has no team here"):
        assert sentence in report


def test_a_selection_that_can_make_no_case_is_refused_with_the_reason(client, monkeypatch):
    session = stored(say("Yes."))
    address = f"{ADDRESS}?id={session.pk}"
    with monkeypatch.context() as patch:
        patch.setattr("agents_app.web.evals.from_sessions.MAX_CASES", 0)
        assert "Select fewer." in client.get(address).text
    repository.delete(session.version.team)
    assert "this team is deleted" in client.get(address).text
    assert "Add to evals" not in client.get(f"/sessions/{session.pk}/").text
    Session.objects.all().delete()
    assert "have been deleted" in client.get(address).text
