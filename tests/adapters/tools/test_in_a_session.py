"""Each kind of tool, called by a model through a running server."""

import json

import pytest

from tests.support.mcp_server import HOTEL, McpOverHttp


@pytest.fixture
def hotels(server):
    path = server.data_dir / "mcp.json"
    with McpOverHttp() as running:
        path.write_text(json.dumps({"mcpServers": {"hotels": {"url": running.url}}}))
        yield running
    path.unlink()


def calls(**arguments_by_tool):
    return {"tool_calls": [{"name": name, "arguments": given} for name, given in arguments_by_tool.items()]}


def test_every_kind_of_tool_answers_the_model_and_an_email_waits_for_approval(server, provider, hotels, site):
    site.answer("/rates/JPY", {"rate": 190})
    provider.scripts["every-tool"] = [
        calls(set_unit={"unit": "Fahrenheit"}, set_state={"key": "budget", "value": 900}),
        calls(
            get_weather={"city": "Kyoto"},
            stay={"city": "Kyoto"},
            yen={},
            visa={},
            fetch_url={"url": site.url},
        ),
        calls(send_email={"to": "zoe@example.com", "subject": "Kyoto", "body": "Booked."}),
        {"text": "Done."},
    ]
    tools = [
        {"name": "set_unit", "kind": "python"},
        {"name": "get_weather", "kind": "python"},
        {"name": "stay", "kind": "mcp", "server": "hotels", "tool": "find_hotels"},
        {"name": "yen", "kind": "http", "url": site.url + "/rates/JPY"},
        {"name": "visa", "kind": "fixed", "result": "None needed."},
    ]
    names = [*(tool["name"] for tool in tools), "set_state", "fetch_url", "send_email"]
    team = {"name": "Every tool", "root": "clerk", "model": "openai/every-tool", "tools": tools}
    session = server.start_session({**team, "agents": [{"name": "clerk", "tools": names}]})

    waiting = session.say("Plan Kyoto.")
    assert [pending["tool"] for pending in waiting["pending"]] == ["send_email"]
    assert waiting["state"] == {"unit": "Fahrenheit", "budget": 900}
    results = [message["content"] for message in provider.requests["every-tool"][-1]["messages"][-5:]]
    for result, expected in zip(results, ["70 °F", HOTEL, "190", "None needed.", "not allowed"], strict=True):
        assert expected in result
    assert not list(server.data_dir.glob("mail/*"))

    assert session.decide(True)["status"] == "idle"
    (email,) = server.data_dir.glob("mail/*")
    assert "Subject: Kyoto" in email.read_text()
