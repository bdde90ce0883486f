"""Slugs, and which version a new session gets."""

from importlib import import_module

import pytest
from django.apps import apps

from agents_app.models import Person, Role, Session, Team, slugs
from agents_app.runtime import connections
from agents_app.runtime.teams import publishing, repository
from agents_app.runtime.tools import team_copies
from tests.support.teams import agent, team, tool


def started(api, team_ref, **fields):
    return Session.objects.get(pk=api("POST /sessions", {"team": team_ref, **fields}, 201)["id"]).version


@pytest.mark.parametrize(
    ("name", "slug"),
    [
        ("Support desk", "support-desk"),
        ("客服中心", "kefuzhongxin"),
        ("Café & Bar", "cafe-bar"),
        ("2nd line", "team-2nd-line"),
        ("_hidden", "hidden"),
        ("???", "team"),
        ("a" * 63 + " b", "a" * 63),
    ],
)
def test_a_slug_is_made_from_the_name(name, slug):
    assert slugs.free_slug(name, set()) == slug


def test_a_taken_slug_gets_a_number_within_the_limit():
    assert slugs.free_slug("a" * 80, {"a" * 64, "a" * 62 + "-2"}) == "a" * 62 + "-3"


def test_a_slug_outlasts_a_rename_and_is_freed_by_a_deletion(save, api):
    first, second = save().team, save(name="DESK!").team
    assert (first.slug, second.slug) == ("desk", "desk-2")
    repository.update(first, {**first.latest_version().document, "name": "Counter"})
    assert api(f"GET /teams/{first.pk}")["slug"] == "desk"
    publishing.publish(first.latest_version())
    repository.delete(first)
    assert api("POST /sessions", {"team": "desk"}, 422)["errors"][0]["path"] == "team"
    again = save().team
    assert (again.slug, again.published) == ("desk", None)


def test_a_new_team_whose_slug_is_taken_meanwhile_gets_the_next(save, monkeypatch):
    save()
    stale, real = iter(["desk"]), slugs.free_slug
    monkeypatch.setattr(slugs, "free_slug", lambda *arguments: next(stale, None) or real(*arguments))
    assert save(name="desk").team.slug == "desk-2"


def test_the_migration_gives_the_plain_slug_to_the_oldest_team_that_is_not_deleted(save):
    repository.delete(save().team)
    for number, name in enumerate(["Desk", "desk", "客服"]):
        Team.objects.filter(pk=save(name=name).team_id).update(slug=f"none{number}")
    import_module("agents_app.migrations.0006_slugs").give_slugs(apps, None)
    assert list(Team.objects.order_by("pk").values_list("slug", flat=True)) == ["desk", "desk-2", "kefu"]


def test_a_slug_is_changed_through_the_api(save, api):
    version = save()
    assert api(f"PATCH /teams/{version.team_id}", {"slug": " Help_1 "})["slug"] == "help_1"
    assert started(api, "help_1") == version
    api("POST /sessions", {"team": "desk"}, 422)


@pytest.mark.parametrize("slug", ["", "1st", "a b", "é", "a.b", "a/b", "a" * 65, "other"])
def test_a_bad_or_taken_slug_is_refused(save, api, slug):
    pk, _ = save().team_id, save(name="Other")
    assert api(f"PATCH /teams/{pk}", {"slug": slug}, 422)["errors"][0]["path"] == "slug"
    assert Team.objects.get(pk=pk).slug == "desk"


def test_new_sessions_get_the_published_version_or_else_the_latest(save, api, client):
    one, two = save("One"), save("Two")
    pk = one.team_id
    assert (api(f"GET /teams/{pk}")["published"], started(api, pk)) == (None, two)
    assert api(f"POST /teams/{pk}/publish", {"version": 1})["published"] == 1
    three = save("Three")
    assert (started(api, pk), started(api, "desk"), started(api, pk, version=3)) == (one, one, three)
    from_page = client.post("/sessions/start/", {"team": pk}, follow=True)
    assert from_page.context["session"].version == one
    assert "runs on v1, which is published, and the latest is v3" in from_page.text
    assert "Start a session on v1" in client.get(f"/teams/{pk}/").text
    assert api("GET /teams")["items"][0]["published"] == 1
    assert api(f"DELETE /teams/{pk}/publish")["published"] is None
    assert started(api, pk) == three


@pytest.mark.parametrize("version", [0, 2, -1, 10**30, "1", True, 1.5])
def test_a_version_that_does_not_exist_is_refused(save, api, version):
    pk = save().team_id
    for line, body in ((f"POST /teams/{pk}/publish", {}), ("POST /sessions", {"team": pk})):
        assert api(line, {**body, "version": version}, 422)["errors"][0]["path"] == "version"
    assert not Session.objects.exists()
    assert api(f"GET /teams/{pk}/publications") == {"items": []}


def test_each_rollback_goes_one_version_further_back_and_a_double_click_only_one(save, api):
    (pk,) = {save(text).team_id for text in "abcd"}
    rollback = f"POST /teams/{pk}/rollback"
    api(rollback, {}, 409)
    for number in (1, 3, 3, 4):
        api(f"POST /teams/{pk}/publish", {"version": number})
    api(rollback, {"version": 1}, 409)
    assert [api(rollback, {"version": 3})["published"] for _ in range(2)] == [3, 3]
    api(f"DELETE /teams/{pk}/publish")
    assert [api(rollback, {})["published"] for _ in range(2)] == [3, 1]
    api(rollback, {}, 409)
    history = [
        (each["version"], each["is_rollback"]) for each in api(f"GET /teams/{pk}/publications")["items"]
    ]
    assert history == [(1, True), (3, True), (None, False), (3, True), (4, False), (3, False), (1, False)]


def test_the_tools_page_knows_of_a_published_version_that_an_update_cannot_reach(save, client):
    def desk(*tools):
        return repository.store(team(agent("clerk", tools=[each["name"] for each in tools]), tools=tools))

    first = desk(tool("rate", kind="http", url="https://a.test/old"))
    publishing.publish(first)
    desk()
    client.post("/tools/rate/", {"name": "rate", "method": "GET", "url": "https://a.test/new", "timeout": 60})
    (outdated,) = team_copies.outdated(["rate"])
    assert (outdated.team, outdated.can_update, outdated.affects_sessions) == (first.team, False, True)
    page = client.get("/tools/rate/").text
    assert "v1 is published, and new sessions keep its definition" in page
    assert "Update the ticked teams" not in page


def test_a_model_that_only_the_published_version_names_is_still_in_use(save):
    publishing.publish(first := save(model="house"))
    save(model="other")
    assert connections.teams_by_model()["house"] == [first.team]


def test_only_a_builder_publishes_and_the_history_names_them(save, client):
    tab = f"/teams/{save().team_id}/publish/"
    for name, role, status in (("vi", Role.VIEWER, 403), ("bo", Role.BUILDER, 302)):
        client.force_login(Person.objects.create(username=name, role=role))
        assert ("Publish v1" in client.get(tab).text) == (role == Role.BUILDER)
        assert client.post(f"{tab}versions/1/").status_code == status
    assert " by bo" in client.get(tab).text
