"""The Publish tab."""

import re

import pytest

from agents_app.models import Schedule, Team
from agents_app.runtime import blobs
from agents_app.runtime.schedules import commands as schedules
from agents_app.runtime.teams import publishing, repository
from tests.support.session_pages import store
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, team, use


@pytest.fixture
def tab(save):
    return f"/teams/{save('Say 30 days.').team_id}/publish/"


def test_a_team_with_no_version_is_sent_to_the_builder(db, client):
    draft = repository.create(team(agent("clerk")))
    assert "There is no version to publish yet" in client.get(f"/teams/{draft.pk}/publish/").text


def test_it_shows_what_a_version_changes_publishes_it_and_rolls_back(tab, save, client):
    assert "Not published" in client.get(tab).text
    client.post(f"{tab}versions/1/")
    save("Say 90 days.")
    page = client.get(tab).text
    assert "What changes from v1 to v2" in page
    assert "<del>30</del><ins>90</ins>" in page
    assert "Roll back" not in page
    assert "Roll back to v1" in client.post(f"{tab}versions/2/", follow=True).text
    assert "New sessions run v1" in client.post(f"{tab}versions/1/rollback/", follow=True).text
    assert "Not published" in client.post(f"{tab}unpublish/", follow=True).text


@pytest.mark.parametrize("version", ["9", "x", "9" * 5000])
def test_a_version_that_does_not_exist_is_not_found(tab, client, version):
    assert client.get(tab, {"version": version}).status_code == 404


def test_a_refused_slug_stays_in_its_form(tab, client):
    page = client.post(f"{tab}slug/", {"slug": "1st line"}).text
    assert ('value="1st line"' in page, "a letter, then" in page) == (True, True)
    assert "/a2a/first-line/" in client.post(f"{tab}slug/", {"slug": "first-line"}, follow=True).text


def test_snippets_have_the_servers_own_address_and_no_token_without_accounts(tab, client, settings):
    settings.SITE_URL = "http://agents.example"
    snippets = client.get(tab).context["page"].snippets
    assert all("http://agents.example/" in each.code and "TOKEN" not in each.code for each in snippets)


def test_a_schedules_form_keeps_what_was_typed_and_shows_times_in_the_schedules_zone(tab, client):
    typed = {"cron": "0 25 * * *", "timezone": "Asia/Tokyo", "message": "<b>Brief</b> me."}
    page = client.post(f"{tab}schedules/new/", typed).text
    assert ("Bad hour" in page, "&lt;b&gt;Brief&lt;/b&gt; me." in page) == (True, True)
    typed["cron"] = "15 9 * * *"
    preview = client.get(f"{tab}schedules/times/", typed).text
    assert ("At 09:15" in preview, preview.count(", 09:15</time>")) == (True, 5)
    assert client.post(f"{tab}schedules/new/", typed, follow=True).text.count(", 09:15</time>") == 3
    path = f"{tab}schedules/{Schedule.objects.get().pk}/"
    client.post(f"{path}pause/")
    client.post(path, {**typed, "message": "Again"})
    assert list(Schedule.objects.values_list("message", "next_time")) == [("Again", None)]
    assert client.post(f"{path}run/").url.startswith("/sessions/")
    assert "one session at a time" in client.post(f"{path}run/", follow=True).text
    client.post(f"{path}delete/")
    assert not Schedule.objects.exists()


def test_saving_in_the_builder_says_that_the_published_version_stays(tab, client):
    desk = publishing.publish(Team.objects.get().latest_version())
    Team.objects.update(description="Changed")
    page = client.post(f"/teams/{desk.pk}/save/", follow=True).text
    assert "New sessions keep v1 until v2 is published." in page


@pytest.mark.parametrize(("description", "is_named"), [("", True), ("Answers about returns.", False)])
def test_a_missing_description_is_named(tab, save, client, description, is_named):
    save(description=description)
    assert ("has no description" in client.get(tab).text) == is_named


def test_a_new_schedule_starts_with_a_message_only_if_the_model_is_scripted(tab, client):
    def message():
        return client.get(f"{tab}schedules/new/").context["schedule_form"]["message"].value()

    assert message() == ""
    repository.store(team(agent("brief"), name="Desk", model="scripted/research-brief"))
    assert message() == "Write a brief on heat pumps for an old house."


def test_a_schedules_run_offers_the_file_that_it_made(db, client):
    document = team(agent("clerk", tools=["write_file"]), model="m/a")
    run = Simulation(document, {"clerk": [use("write_file", name="a b.md", text="News."), DONE]}).say("Go.")
    blobs.store({blobs.hash_of(b"News."): b"News."})
    session = store(document, run.log)
    schedule = schedules.create(session.version.team, "0 9 * * *", "", "Go.")
    schedule.runs.create(outcome="started", session=session)
    page = client.get(f"/teams/{schedule.team_id}/publish/").text
    [address] = re.findall(r'href="([^"]+)" download aria-label="Download a b.md"', page)
    assert client.get(address).content == b"News."
