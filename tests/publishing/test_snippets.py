"""The Publish tab's snippets, run as they are rendered: without accounts, and with a run-only token."""

import html
import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.accounts import Colleague
from tests.support.programs import find_program
from tests.support.server import Server

SLUG, ANSWER = "weather-desk", "overcast"


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("snippets")) as server:
        server.team = next(each["id"] for each in server.api("/teams")["items"] if each["slug"] == SLUG)
        server.api(f"/teams/{server.team}/publish", {"version": 1})
        yield server


@pytest.fixture(scope="module", params=["local", "accounts"])
def tab(request, own_server):
    pages, token = own_server.http, ""
    if request.param == "accounts":
        ada = Colleague.first(own_server, "ada")
        made = ada.post("/account/tokens/", name="Shop", scope="run", teams=own_server.team)
        pages, token = ada.pages, re.search(r"rtn_[\w-]{20,}", made.text)[0]
    page = pages.get(f"/teams/{own_server.team}/publish/").text
    found = re.findall(r'<textarea id="snippet-(\w+)"[^>]*>(.*?)</textarea>', page, re.DOTALL)
    return SimpleNamespace(pages=pages, token=token, **{key: html.unescape(code) for key, code in found})


def paste(tab, *program, code):
    env = {"PATH": os.environ["PATH"], **({"RETINUE_TOKEN": tab.token} if tab.token else {})}
    ran = subprocess.run([*program, "-c", code], env=env, capture_output=True, encoding="utf-8", timeout=90)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout


def test_curl_streams_the_answer(tab):
    find_program("curl")
    output = paste(tab, "sh", code=tab.curl)
    assert (ANSWER in output, output.splitlines()[1].startswith("id: ")) == (True, True), output


def test_python_prints_the_answer(tab):
    assert ANSWER in paste(tab, sys.executable, "-Xutf8", code=tab.openai)


async def test_the_mcp_configuration_leads_to_the_tool(tab):
    (entry,) = json.loads(tab.mcp.replace("YOUR_TOKEN", tab.token))["mcpServers"].values()
    async with (
        httpx2.AsyncClient(headers=entry.get("headers"), trust_env=False, timeout=90) as http,
        Client(streamable_http_client(entry["url"], http_client=http)) as client,
    ):
        assert [tool.name for tool in (await client.list_tools()).tools] == [SLUG]


def test_curl_fetches_the_a2a_card(tab):
    find_program("curl")
    assert json.loads(paste(tab, "sh", code=tab.a2a))["name"] == "Weather desk"


def test_the_chat_address_opens_the_team(tab):
    assert "Weather desk" in tab.pages.get(tab.chat).raise_for_status().text
