import json

import pytest

from agents_app.adapters.tools.mcp.servers import HttpServer, StdioServer, read_servers

CLEAN = '{\n  "mcpServers": {\n    "café": {"command": "run", "args": ["a//b"]}\n  }\n}\n'


@pytest.fixture
def read(tmp_path):
    def read_file(content):
        text = json.dumps({"mcpServers": content}) if isinstance(content, dict) else content
        (tmp_path / "mcp.json").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_servers(tmp_path / "mcp.json")

    return read_file


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        f"```json\n{CLEAN}```\n",
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("]}", "],}, // ours\n/* more\n */"),
        CLEAN.replace("mcpServers", "servers"),
        CLEAN.strip()[1:-1] + ",",
        f'{{"mcp": {CLEAN.replace("mcpServers", "servers")}}}',
        CLEAN.replace('"café"', '" café "').replace('"run"', '"run "'),
    ],
)
def test_the_file_reads_alike_however_it_was_saved(read, tmp_path, content):
    found = read(content)
    assert (found.servers, found.faults) == (
        {"café": StdioServer("café", "run", ("a//b",), cwd=tmp_path)},
        {},
    )


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (CLEAN.replace('"run",', '"run"'), "Line 3 is not valid JSON"),
        (CLEAN.encode("cp1252"), "Save the file as UTF-8"),
        ("[]", "an object named “mcpServers”"),
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "“a” is given twice"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, fault):
    assert fault in read(content).faults[""]


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ({}, "needs a “command” or a “url”"),
        ({"command": ["run"]}, "“command” must be"),
        ({"command": "run", "args": "-v"}, "“args” must be a list"),
        ({"command": "run", "env": {"KEY": "${RETINUE_UNSET}"}}, "RETINUE_UNSET is not set"),
        ({"command": "run", "env": {"KEY": "${input:api-key}"}}, "only an editor can fill ${input:api-key}"),
        ({"command": "run", "args": ["${workspaceFolder}"]}, "only an editor can fill ${workspaceFolder}"),
        ({"command": "run", "envFile": ".env"}, "“envFile” is not read"),
        ({"command": "", "url": "hotels.test/mcp"}, "starts with http"),
        ({"url": "hotels.test/mcp"}, "starts with http"),
        ({"url": "https://hotels.test/sse", "type": "sse"}, "SSE transport is not supported"),
    ],
)
def test_a_faulty_entry_is_left_out_alone(read, entry, fault):
    found = read({"bad": entry, "good": {"command": "run"}, "off": {"command": "run", "disabled": True}})
    assert list(found.servers) == ["good"]
    assert fault in found.faults["bad"]


def test_variables_are_filled_and_likely_keys_are_known_as_secrets(read, monkeypatch):
    monkeypatch.setenv("HOTELS_KEY", "key-0123456789")
    env = {"API_KEY": "${HOTELS_KEY}", "PORT": 80, "HOME_DIR": "${RETINUE_UNSET:-/srv/hotels}"}
    remote = {"url": "https://hotels.test/mcp", "headers": {"Authorization": "${env:HOTELS_KEY}"}}
    servers = read({"local": {"command": "run", "env": env}, "remote": remote}).servers
    assert servers["local"].env == {"API_KEY": "key-0123456789", "PORT": "80", "HOME_DIR": "/srv/hotels"}
    assert isinstance(servers["remote"], HttpServer)
    assert servers["local"].secrets == servers["remote"].secrets == ("key-0123456789",)
    assert "key-0123456789" not in repr(servers)


def test_no_file_and_an_empty_one_are_no_fault(read, tmp_path):
    assert read_servers(tmp_path / "mcp.json") == read("") == read({})
    assert not read("").faults
