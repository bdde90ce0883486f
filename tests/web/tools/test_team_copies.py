import pytest
from asgiref.sync import async_to_sync

from agents_app.models import Team, Tool
from agents_app.runtime.teams import examples, repository
from agents_app.runtime.teams.drafts import Draft, editing
from agents_app.runtime.tools import catalog, team_copies
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.site import Site
from tests.support.teams import agent, team
from tests.support.tools import call

pytestmark = pytest.mark.django_db

SECRET = {"secret_headers-name": "X-Key", "secret_headers-value": "key-0123456789"}


def publish(url, name="rate", team_name="Desk", **fields):
    tools = [{"name": name, "kind": "http", "url": url, **fields}]
    return repository.store(team(agent("clerk", tools=[name]), tools=tools, name=team_name)).team


def save(client, url, name="rate", **fields):
    return client.post(
        f"/tools/{name}/", {"method": "GET", "url": url, "timeout": 60, **fields}, follow=True
    ).text


def update(client, *teams):
    return client.post(
        "/tools/teams/update/", {"tool": "rate", "team": [each.pk for each in teams]}, follow=True
    ).text


def run(desk, name, **arguments):
    return async_to_sync(call)(Toolbox.load(desk.latest_version().spec), name, **arguments)


def test_saving_names_the_teams_that_it_has_not_reached_and_the_ticked_ones_are_updated(client):
    desk, other = publish("https://a.test"), publish("https://a.test", team_name="Other")
    page = save(client, "https://a.test", require_confirmation="on")
    assert "New sessions of Desk and Other still use the old definition" in page
    assert "What would change: approval" in page
    page = update(client, desk)
    assert "Updated Desk to v2" in page
    assert "1 team still uses another definition" in page
    assert desk.latest_version().spec.tools[0].require_confirmation
    assert Draft(Team.objects.get(pk=desk.pk)).equals(desk.latest_version())
    assert other.latest_version().number == 1


def test_an_update_does_not_publish_the_drafts_other_changes(client):
    desk = publish("https://a.test")
    with editing(desk.pk) as draft:
        draft.store({**draft.document(), "description": "Half done"})
    save(client, "https://a.test", require_confirmation="on")
    update(client, desk)
    draft, saved = Draft(Team.objects.get(pk=desk.pk)), desk.latest_version().spec
    assert (saved.description, saved.tools[0].require_confirmation) == ("", True)
    assert (draft.spec.description, draft.spec.tools, draft.team.based_on) == ("Half done", saved.tools, 2)


def test_a_team_whose_draft_alone_took_the_update_is_still_listed(client):
    desk = publish("https://a.test")
    save(client, "https://a.test", require_confirmation="on")
    client.post(f"/teams/{desk.pk}/tools/rate/update/")
    assert "v1, which new sessions run" in client.get("/tools/rate/").text


def test_a_team_with_broken_yaml_is_left_alone_and_that_is_said(client):
    desk = publish("https://a.test")
    with editing(desk.pk) as draft:
        draft.store_source("name: [")
    save(client, "https://a.test", require_confirmation="on")
    assert "Desk was not updated. Its YAML has a mistake" in update(client, desk)
    assert desk.latest_version().number == 1


@pytest.mark.parametrize("secret", [SECRET, {}])
def test_after_a_change_of_host_a_team_is_told_to_update_and_then_works(client, site, secret):
    site.answer("/", status=410)
    desk = publish(site.url, secret_headers=["X-Key"] if secret else [])
    with Site() as moved:
        save(client, moved.url, **secret)
        error = run(desk, "rate").error
        assert f"calls {site.url}, but the Tools page has {moved.url}" in error
        assert "update the team" in error
        update(client, desk)
        assert run(desk, "rate").value == "ok"
    assert not any("X-Key" in visit.headers for visit in site.visits)


def test_an_imported_tool_takes_an_examples_name_and_both_work(client, site):
    examples.load_once()
    desk = publish(site.url, "get_weather", secret_headers=["X-Key"])
    save(client, site.url, "get_weather", **SECRET)
    assert run(desk, "get_weather").value == "ok"
    example = Team.objects.get(name="Weather desk")
    assert run(example, "get_weather", city="Tokyo").error is None
    assert team_copies.users(catalog.all_tools())["get_weather"] == [desk]
    assert not team_copies.outdated(["get_weather"])

    repository.store({**example.latest_version().document, "description": "Saved again"})
    assert catalog.all_tools()["get_weather"].kind == "http"


def test_a_tool_that_an_example_kept_off_the_tools_page_gets_there_at_the_next_start():
    examples.load_once()
    publish("https://a.test", "get_weather")
    Tool.objects.filter(name="get_weather").update(definition={"name": "get_weather", "kind": "python"})
    examples.load_once()
    assert catalog.all_tools()["get_weather"].url == "https://a.test"

    Tool.objects.filter(name="get_weather").delete()
    examples.load_once()
    assert catalog.all_tools()["get_weather"].kind == "python"


def test_a_new_tool_takes_an_examples_name_unless_that_is_limited(client):
    examples.load_once()
    Tool.objects.filter(name="book_flight").update(is_limited=True)
    names = ["get_weather", "deliver_email", "book_flight"]
    for name in names:
        client.post(
            "/tools/new/http/", {"name": name, "method": "GET", "url": "https://a.test", "timeout": 5}
        )
    assert [catalog.all_tools()[name].kind for name in names] == ["http", "http", "python"]
    assert not team_copies.outdated(names)


def test_a_teams_own_tool_with_a_built_in_tools_name_is_not_an_outdated_copy():
    publish("https://a.test", "send_email")
    assert not team_copies.outdated(["send_email"])


def test_a_team_whose_tool_calls_another_host_starts_unticked(client):
    def with_orders(name, url):
        orders = {"name": "orders", "kind": "http", "url": url}
        return repository.store(team(agent("lead", tools=["orders"]), tools=[orders], name=name)).team_id

    with_orders("First", "https://shop.test/v2")
    older, stranger = (
        with_orders("Older", "https://shop.test/v1"),
        with_orders("Army", "https://army.test/v2"),
    )
    page = client.get("/tools/orders/").text
    assert f'name="team" value="{older}" checked>' in page
    assert f'name="team" value="{stranger}">' in page
