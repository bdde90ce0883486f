import asyncio
from email import message_from_bytes, policy

import pytest

from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Tool
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.tools import call


@pytest.fixture
def builtins():
    return Toolbox(BUILTINS.values())


def team(*names, tools=()):
    return TeamSpec(name="T", root="a", agents=[{"name": "a", "tools": names}], tools=tools)


async def test_without_a_mail_server_an_email_is_saved_and_the_model_is_told_so(builtins, settings, tmp_path):
    settings.EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    settings.EMAIL_FILE_PATH = tmp_path / "mail"
    to, subject = "Zoë <zoe@example.com>; al@example.com,", "Kyōto\r\nBcc: eve@example.com"
    result = await call(builtins, "send_email", to=to, subject=subject, body="京都へ")
    (saved,) = settings.EMAIL_FILE_PATH.iterdir()
    email = message_from_bytes(saved.read_bytes(), policy=policy.default)
    assert result.value["delivered"] is False
    assert (email["To"], email["Bcc"]) == ("zoe@example.com, al@example.com", None)
    assert email["Subject"] == "Kyōto Bcc: eve@example.com"
    assert email.get_content().startswith("京都へ")


@pytest.mark.parametrize(
    "to", ["", "zoe", "zoe@example.com, al", ",".join(f"p{n}@example.com" for n in range(51))]
)
async def test_an_email_with_a_bad_recipient_goes_to_nobody(builtins, mailoutbox, to):
    result = await call(builtins, "send_email", to=to, subject="Hi", body="")
    assert "not an email address" in result.error or "at most 50" in result.error
    assert not mailoutbox


async def test_a_mail_server_that_is_down_is_an_error_result(builtins, settings, site):
    site.__exit__()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", site.port
    result = await call(builtins, "send_email", to="zoe@example.com", subject="Hi", body="")
    assert result.error.startswith("The email could not be sent. ConnectionRefusedError")


@pytest.mark.parametrize("key", ["unit", "user:home", "temp:draft"])
async def test_set_state_returns_its_write(builtins, key):
    assert (await call(builtins, "set_state", key=key, value=[1])).changes == {key: [1]}


@pytest.mark.parametrize("key", ["app:motd", " app:motd", "", "two words", "other:key"])
async def test_set_state_refuses_shared_and_unusable_keys(builtins, key):
    result = await call(builtins, "set_state", key=key, value=1)
    assert result.error
    assert not result.changes


def test_a_team_gets_the_built_in_tools_that_it_names_with_their_saved_settings(db):
    for name, asks in [("fetch_url", True), ("send_email", False)]:
        Tool(definition={"name": name, "kind": "builtin", "timeout": 5, "require_confirmation": asks}).save()
    tools = Toolbox.load(team("fetch_url", "send_email")).tools
    assert {name: (tool.timeout, tool.require_confirmation) for name, tool in tools.items()} == {
        "fetch_url": (5, True),
        "send_email": (5, True),
        # Any agent may be handed a file, and is then offered these.
        "list_files": (60, False),
        "read_file": (60, False),
    }


def test_a_teams_own_tool_replaces_the_built_in_one_of_its_name(db):
    stand_in = {"name": "fetch_url", "kind": "fixed", "result": "A page."}
    toolbox = Toolbox.load(team("fetch_url", tools=[stand_in]))
    assert asyncio.run(call(toolbox, "fetch_url")).value == "A page."
