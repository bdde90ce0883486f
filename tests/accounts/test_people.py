import io
from datetime import timedelta
from urllib.parse import unquote

import pytest
from django.core.management import CommandError, call_command
from django.db.models import F
from django.test import Client

from agents_app.models import Connection, McpServer, Person, Role, SignInAttempt, Token
from agents_app.runtime.accounts import sign_in_limits, tokens
from tests.support.accounts import PASSWORD

NEW = "a quite different phrase"


def sign_in(name, password=PASSWORD, address="192.0.2.1", **fields):
    return Client(REMOTE_ADDR=address).post("/sign-in/", {"username": name, "password": password, **fields})


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def api_status(token):
    return Client().get("/api/v1/teams", headers={"Authorization": f"Bearer {token}"}).status_code


@pytest.fixture
def account(add, monkeypatch):
    def run(*arguments, stdin=PASSWORD, command="account"):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        monkeypatch.setattr("dashboard.management.base.migrate", lambda: None)
        call_command(command, *arguments, stdout=io.StringIO())
        return Person.objects.get_by_natural_key(arguments[0])

    return run


def test_the_command_makes_an_administrator_first_and_builders_after(account):
    with pytest.raises(CommandError, match="first account is an administrator's"):
        account("ada", "--role", "viewer")
    assert account("ada", stdin=f"\ufeff{PASSWORD}\r\n").role == Role.ADMINISTRATOR
    assert account("bo").role == Role.BUILDER
    assert account("cy", command="createsuperuser").role == Role.ADMINISTRATOR
    assert sign_in("ada").status_code == 302


@pytest.mark.parametrize(
    ("name", "password", "words"),
    [
        ("ada", "short", "too short"),
        ("ada", "", "required"),
        ("a b", PASSWORD, "no spaces"),
        ("a" * 101, PASSWORD, "at most 100"),
    ],
)
def test_the_command_says_what_is_wrong_and_makes_nothing(account, name, password, words):
    with pytest.raises(CommandError, match=words):
        account(name, stdin=password)
    assert not Person.objects.exists()


def test_the_command_lets_back_in_someone_who_is_locked_out(account, bo):
    Person.objects.filter(pk=bo.pk).update(is_active=False)
    for _ in range(5):
        sign_in("bo")
    account("BO", stdin=NEW)
    assert sign_in("bo", NEW).status_code == 302


def test_signing_in_ignores_case_and_spaces_and_leads_only_to_this_site(ada):
    assert sign_in(" ADA ", next="/inbox/").url == "/inbox/"
    assert sign_in("ada", next="https://elsewhere.test/").url == "/"


def test_signing_out_ends_the_sign_in_on_the_server_too(ada, browser_of):
    client, copied = browser_of(ada), Client()
    copied.cookies.load({name: morsel.value for name, morsel in client.cookies.items()})
    assert is_signed_in(copied)
    assert client.post("/sign-out/").url == "/sign-in/"
    assert not is_signed_in(copied)


def test_a_refusal_does_not_say_whether_the_account_exists(ada, bo):
    Person.objects.filter(pk=bo.pk).update(is_active=False)
    refusals = [sign_in("ada", "wrong"), sign_in("nobody"), sign_in("bo")]
    assert len({(r.status_code, str(r.context["form"].errors)) for r in refusals}) == 1
    assert sign_in("a\0da").status_code == 422


def test_after_five_wrong_passwords_even_the_right_one_waits(ada):
    assert [sign_in("Ada", "wrong").status_code for _ in range(6)] == [422] * 5 + [429]
    refused = sign_in("ada")
    assert "Try again in 15 minutes" in refused.text
    assert 0 < int(refused["Retry-After"]) <= 900
    assert sign_in("ada", address="192.0.2.2").status_code == 302
    SignInAttempt.objects.update(time=F("time") - timedelta(minutes=15))
    assert sign_in("ada").status_code == 302
    assert not SignInAttempt.objects.exists()


def test_guessing_is_limited_across_names_and_across_addresses(ada):
    for number in range(sign_in_limits.MAX_PER_ADDRESS):
        sign_in(f"guess{number}", address=f"2001:db8::{number}")
    assert sign_in("ada", address="2001:db8::ffff").status_code == 429
    for number in range(sign_in_limits.MAX_PER_NAME):
        sign_in("ada", "wrong", address=f"192.0.2.{number}")
    assert sign_in("ada", address="198.51.100.1").status_code == 429


def test_changing_a_password_needs_the_old_one_and_signs_out_other_browsers(vi, browser_of):
    here, elsewhere = browser_of(vi), browser_of(vi)
    fields = {"new_password1": NEW, "new_password2": NEW}
    assert "not your current" in here.post("/account/password/", {**fields, "old_password": "no"}).text
    assert is_signed_in(elsewhere)
    here.post("/account/password/", {**fields, "old_password": PASSWORD})
    assert (is_signed_in(here), is_signed_in(elsewhere)) == (True, False)
    assert sign_in("vi", NEW).status_code == 302


def test_a_token_is_shown_once_stored_hashed_and_dead_once_revoked(bo, browser_of):
    client = browser_of(bo)
    made = client.post("/account/tokens/", {"name": "Nightly"})
    token = made.context["new_token"]
    assert "no-store" in made["Cache-Control"]
    assert token not in client.get("/account/").text + str(Token.objects.values().get())
    assert (api_status(token), api_status(token[:-1]), api_status(Token.objects.get().digest)) == (
        200,
        401,
        401,
    )
    assert Token.objects.get().last_used
    client.post(f"/account/tokens/{Token.objects.get().pk}/revoke/")
    assert api_status(token) == 401


def test_only_its_owner_or_an_administrator_revokes_a_token(ada, bo, vi, browser_of):
    tokens.issue(vi, "Dashboard")
    revoke = f"/account/tokens/{Token.objects.get().pk}/revoke/"
    assert browser_of(bo).post(revoke).status_code == 404
    assert browser_of(ada).post(revoke).url == f"/people/{vi.pk}/"
    assert not Token.objects.exists()


def test_what_disabling_ends_does_not_come_back_with_the_account(ada, bo, browser_of):
    admin, used, idle, token = browser_of(ada), browser_of(bo), browser_of(bo), tokens.issue(bo, "Script")
    admin.post(f"/people/{bo.pk}/disable/")
    assert (is_signed_in(used), api_status(token), sign_in("bo").status_code) == (False, 401, 422)
    admin.post(f"/people/{bo.pk}/enable/")
    assert (is_signed_in(idle), api_status(token), sign_in("bo").status_code) == (False, 401, 302)


def test_a_new_role_and_a_new_password_hold_at_once(ada, bo, browser_of):
    admin, client = browser_of(ada), browser_of(bo)
    admin.post(f"/people/{bo.pk}/", {"role": Role.VIEWER})
    assert "This is for builders, and bo is a viewer." in client.get("/teams/new/").text
    admin.post(f"/people/{bo.pk}/password/", {"new_password1": NEW, "new_password2": NEW})
    assert not is_signed_in(client)


@pytest.mark.parametrize("action", ["", "disable/"])
def test_the_last_administrator_stays_one(ada, browser_of, action):
    page = browser_of(ada).post(f"/people/{ada.pk}/{action}", {"role": Role.VIEWER}, follow=True)
    assert "ada is the only administrator" in page.text
    assert Person.objects.filter(role=Role.ADMINISTRATOR, is_active=True).exists()


def test_a_name_is_taken_in_any_case_and_the_form_keeps_it(ada, browser_of):
    fields = {"username": "ADA", "role": Role.VIEWER, "password1": PASSWORD, "password2": PASSWORD}
    page = browser_of(ada).post("/people/new/", fields)
    assert "already an account" in page.text
    assert 'value="ADA"' in page.text


def test_no_page_makes_the_first_account(db, client):
    client.post("/people/new/", {"username": "eve", "role": 3, "password1": PASSWORD, "password2": PASSWORD})
    assert not Person.objects.exists()
    assert "retinue account NAME" in client.get("/people/").text


def test_the_first_account_warns_of_the_addresses_that_it_will_refuse(
    db, client, settings, monkeypatch, capsys
):
    settings.PRIVATE_HOSTS = ["127.0.0.3"]
    addresses = {"near": "127.0.0.1:9", "listed": "127.0.0.3", "far": "models.example.test"}
    for name, address in addresses.items():
        Connection.objects.create(name=name, provider="openai", model="m", address=f"http://{address}/v1")
    McpServer.objects.create(name="files", url="http://localhost:9/mcp")
    before = client.get("/people/").text
    monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD))
    call_command("account", "ada")
    client.force_login(Person.objects.get())
    for text in (before, capsys.readouterr().err, client.get("/people/").text):
        assert "The model connection “near”" in text
        assert "The MCP server “files”" in text
        assert "RETINUE_PRIVATE_HOSTS=127.0.0.3,127.0.0.1,localhost" in text
        assert "“far”" not in text
        assert "“listed”" not in text
    settings.PRIVATE_HOSTS = ["127.0.0.0/8"]
    assert "RETINUE_PRIVATE_HOSTS" not in client.get("/people/").text


def test_a_page_that_was_open_when_its_user_was_demoted_is_told_why(vi, browser_of):
    refused = browser_of(vi).post("/sessions/start/", headers={"HX-Request": "true"})
    assert "vi is a viewer. An administrator can change that." in unquote(refused["Retinue-Problem"])
