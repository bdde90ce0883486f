"""The manual's examples work, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from pydantic import TypeAdapter
from ruamel.yaml import YAML

from agents_app.adapters import webhooks
from agents_app.adapters.files import evals
from agents_app.adapters.files.teams import read_team
from agents_app.adapters.tools import hooks
from agents_app.adapters.tools.discovery import discover
from agents_app.engine.effects import HookRequest, ToolRequest
from agents_app.engine.skills.package import Rules
from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import AgentSpec, TeamSpec, ToolSpec
from tests.support.receiver import Receiver

ROOT = Path(__file__).parents[1]
# The programs on these pages need a server, so the tests in tests/api run them.
WITH_CLIENTS = ("first-product.md", "protocols.md")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(page, text, id=f"{page.name}-{number}")
        for page in PAGES
        if page.name not in WITH_CLIENTS
        for number, text in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        )
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(("page", "text"), blocks("yaml"))
def test_each_yaml_example_is_valid(page, text):
    document = YAML(typ="safe").load(text)
    if isinstance(document, list):
        assert TypeAdapter(list[ToolSpec | AgentSpec]).validate_python(document)
    elif "phases" in document:
        assert Rules.model_validate(document).phases
    elif "cases" in document:
        assert evals.from_upload(page.name, text.encode()).check().cases
    elif "root" in document:
        assert check(read_team(text.encode()).document).issues == []
    else:
        assert TeamSpec.model_validate({"name": "T", "root": "a", "agents": [{"name": "a"}], **document})


async def try_basket(found):
    result = await found.functions["add_to_basket"].call(ToolRequest("clerk", "", {"item": "tea"}, {}))
    assert (result.value, result.changes) == ({"tea": 1}, {"basket": {"tea": 1}})


async def try_refunds(found):
    given = {"agent": "clerk", "state": {}, "name": "refund", "arguments": {"amount": 501}}
    assert (await hooks.run(found.hooks, HookRequest("small_refunds", "before_tool", given))).refused


async def try_verifying(found):
    secret = "whsec_c2lnbmluZyBzZWNyZXQ="
    with Receiver() as receiver:
        await webhooks.post(receiver.url, secret, "msg_1", b'{"type": "turn.ended"}', None)
        _, headers, body = receiver.next()
    arguments = {"secret": secret, "body": body.decode(), "headers": headers}
    result = await found.functions["verified_event"].call(ToolRequest("", "", arguments, {}))
    assert result.value == {"type": "turn.ended"}


@pytest.mark.parametrize(("page", "text"), blocks("python"))
async def test_each_python_example_does_what_its_page_says(page, text, tmp_path):
    (tmp_path / "example.py").write_text(text)
    found = discover(tmp_path)
    assert found.errors == []
    await {"tools.md": try_basket, "supervision.md": try_refunds, "webhooks.md": try_verifying}[page.name](
        found
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_manual_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text())
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
