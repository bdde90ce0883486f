import pytest

from agents_app.adapters.remote.exchange import RemoteError
from agents_app.models import Connection, RemoteKey, secrets
from agents_app.runtime import remote_agents
from agents_app.runtime.teams import history, repository
from tests.support.remote_teams import FAR, RAIL, led

KEY = "a-secret-0123456789"


@pytest.fixture
def builder(open_builder):
    return open_builder(led(RAIL))


def give_key(builder, **fields):
    data = {"key": KEY, "address": RAIL["url"], **fields}
    return builder.post(builder.url_for("far", "remote_key"), data).text


@pytest.mark.parametrize(("role", "mode"), [("managed", "single_turn"), ("a2a", "task")])
def test_a_new_remote_agent_has_its_mode_and_says_what_it_lacks(builder, role, mode):
    page = builder.post(builder.url("add"), {"name": "new", "slot": "inside:lead", "role": role}).text
    assert (builder.spec_of("new").mode, "agent needs" in page, "outside your control" in page) == (
        mode,
        True,
        True,
    )


def test_a_local_tool_that_came_with_a_change_of_kind_can_be_unticked(builder):
    builder.set("far", "kind", "llm")
    builder.post(builder.url_for("far", "pick_tools"), {"tool": "fetch_url"})
    builder.set("far", "kind", "managed")
    assert "Untick it" in builder.get(builder.url_for("far", "agent", "tools"))
    builder.set("far", "tools", ["google_search"], "tools")
    builder.set("far", "agent_id", "researcher")
    assert not builder.draft.report.errors


def test_a_key_is_sealed_and_on_no_page(builder):
    pages = [give_key(builder), give_key(builder, header="no good"), builder.get(builder.url("export"))]
    assert "only letters" in pages[1]
    assert KEY not in "".join([*pages, RemoteKey.objects.get().sealed])
    assert remote_agents.at_address(RAIL["url"]).redactor.text(KEY) == "[secret]"


@pytest.mark.parametrize(
    "act",
    [
        lambda builder: give_key(builder, remove=""),
        lambda builder: repository.delete(builder.draft.team),
    ],
)
def test_a_key_goes_with_its_team_or_when_removed(builder, act):
    give_key(builder)
    act(builder)
    assert not RemoteKey.objects.exists()


def test_a_key_stays_while_a_saved_version_has_its_address(builder, monkeypatch):
    monkeypatch.setattr(history, "MAX_STEPS", 1)
    give_key(builder)
    builder.set("far", "url", "https://other.test")
    builder.set("far", "description", "The step that had the address is dropped.")
    assert RemoteKey.objects.exists()


def test_a_key_for_a_drafts_address_goes_once_undo_cannot_bring_that_back(builder, monkeypatch):
    monkeypatch.setattr(history, "MAX_STEPS", 2)
    builder.set("far", "url", "https://new.test")
    give_key(builder, address="https://new.test")
    builder.set("far", "url", "https://new.testt")
    builder.set("far", "description", "One more step.")
    assert RemoteKey.objects.exists()
    builder.set("far", "title", "And another")
    assert not RemoteKey.objects.exists()


def test_a_key_stays_while_another_team_has_its_address(builder, open_builder):
    give_key(builder)
    repository.delete(open_builder({**led(RAIL), "name": "Other"}).draft.team)
    assert RemoteKey.objects.exists()


def test_a_key_typed_for_an_address_that_has_since_changed_is_not_saved(builder):
    builder.set("far", "url", "https://other.test")
    assert "address has changed" in give_key(builder)
    assert not RemoteKey.objects.exists()


def test_a_managed_agent_takes_a_gemini_connections_key_and_no_other(open_builder, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "from-the-environment")
    address = "https://gateway.test"
    Connection.objects.create(
        name="Own", provider="gemini", address=address, sealed_key=secrets.seal(KEY, address)
    )
    Connection.objects.create(name="Keyless", provider="gemini", address=address)
    Connection.objects.create(name="Other", provider="openai")

    def member(connection):
        return remote_agents.load(open_builder(led({**FAR, "connection": connection})).draft.spec)["far"]

    keys = f"{KEY} from-the-environment"
    assert [member(name).redactor.text(keys) for name in ("Own", "", "Keyless")] == [
        "[secret] from-the-environment",
        f"{KEY} [secret]",
        keys,
    ]
    assert isinstance(member("Other"), RemoteError)
