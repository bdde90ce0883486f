import json
import sys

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
        "// From the README\n" + CLEAN.strip()[1:-1],
        f'{{"mcp": {CLEAN.replace("mcpServers", "servers")}}}',
        CLEAN.replace('"café"', '" café "').replace('"run"', '"run "'),
    ],
)
def test_the_file_reads_alike_however_it_was_saved(read, tmp_path, content):
    found = read(content)
    assert (found.servers, found.errors) == (
        {"café": StdioServer("café", "run", ("a//b",), cwd=tmp_path)},
        {},
    )


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (CLEAN.replace('"run",', '"run"'), "Line 3 is not valid JSON"),
        (CLEAN.encode("cp1252"), "Save the file as UTF-8"),
        ("[]", "an object named “mcpServers”"),
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "“a” is given twice"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, error):
    assert error in read(content).errors[""]


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        ({}, "needs a “command” or a “url”"),
        ({"command": ["run"]}, "“command” must be"),
        ({"command": "run", "args": "-v"}, "“args” must be a list"),
        ({"command": "run", "env": {"KEY": "${RETINUE_UNSET}"}}, "RETINUE_UNSET is not set"),
        ({"command": "run", "env": {"KEY": "${input:api-key}"}}, "only an editor can fill ${input:api-key}"),
        ({"command": "run", "args": ["${workspaceFolder}"]}, "only an editor can fill ${workspaceFolder}"),
        ({"command": "run", "envFile": ".env"}, "“envFile” cannot be read"),
        ({"command": "", "url": "hotels.test/mcp"}, "starts with http"),
        ({"url": "hotels.test/mcp"}, "starts with http"),
        ({"url": "https://hotels.test/sse", "type": "sse"}, "SSE transport is not supported"),
    ],
)
def test_an_invalid_entry_is_left_out_alone(read, entry, error):
    found = read({"bad": entry, "good": {"command": "run"}, "off": {"command": "run", "disabled": True}})
    assert list(found.servers) == ["good"]
    assert error in found.errors["bad"]


def test_variables_are_filled_and_likely_keys_are_known_as_secrets(read, monkeypatch):
    monkeypatch.setenv("HOTELS_KEY", "key-0123456789")
    env = {"API_KEY": "${HOTELS_KEY}", "PORT": 80, "HOME_DIR": "${RETINUE_UNSET:-/srv/hotels}"}
    remote = {"url": "https://hotels.test/mcp", "headers": {"Authorization": "${env:HOTELS_KEY}"}}
    servers = read({"local": {"command": "run", "env": env}, "remote": remote}).servers
    assert servers["local"].env == {"API_KEY": "key-0123456789", "PORT": "80", "HOME_DIR": "/srv/hotels"}
    assert isinstance(servers["remote"], HttpServer)
    assert servers["local"].secrets == servers["remote"].secrets == ("key-0123456789",)
    assert "key-0123456789" not in repr(servers)


def test_no_file_and_an_empty_one_are_no_error(read, tmp_path):
    assert read_servers(tmp_path / "mcp.json") == read("") == read("// none yet") == read({})
    assert not read("").errors


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("~", "/home/al"),
        ("~/my notes", "/home/al/my notes"),
        ("--root=~/notes", "--root=/home/al/notes"),
        ("$HOME/notes", "/home/al/notes"),
        ("${HOME}/notes", "/home/al/notes"),
        ("${userHome}${/}notes", "/home/al/notes"),
        ("${RETINUE_UNSET:-~/notes}", "/home/al/notes"),
        ("${RETINUE_EMPTY:-notes}", "notes"),
        ("~/bin:$HOME/sbin:~/lib", "/home/al/bin:/home/al/sbin:/home/al/lib"),
        ("${workspaceFolder}/notes", "{folder}/notes"),
        *(
            (text, text)
            for text in ["./notes", "~1.2", "a~/b", "git@host:~/repo", "$5", "$RETINUE_UNSET", "echo $HOME"]
        ),
    ],
)
def test_a_path_is_filled_in_as_a_shell_or_an_editor_would(read, tmp_path, monkeypatch, written, meant):
    monkeypatch.setenv("HOME", "/home/al")
    monkeypatch.setenv("RETINUE_EMPTY", "")
    entry = {"command": "run", "args": [written], "env": {"ROOT": written}, "cwd": written}
    server, meant = read({"notes": entry}).servers["notes"], meant.format(folder=tmp_path)
    assert (server.args, server.env, server.cwd) == ((meant,), {"ROOT": meant}, tmp_path / meant)


@pytest.mark.parametrize(
    ("entry", "line"),
    [
        ({"command": "{folder}/my tools/run"}, ["{folder}/my tools/run", "-v"]),
        ({"command": "~/my tools/run"}, ["{folder}/my tools/run", "-v"]),
        ({"command": '"{folder}/my tools/run" --quiet'}, ["{folder}/my tools/run", "--quiet", "-v"]),
        ({"command": "./run ~/notes", "cwd": "my tools"}, ["./run", "{folder}/notes", "-v"]),
        ({"command": "run", "cwd": "${{workspaceFolder}}/my tools"}, ["{folder}/my tools/run", "-v"]),
        ({"command": "/no such/run"}, ["/no such/run", "-v"]),
    ],
)
def test_a_command_may_hold_spaces_or_its_arguments(read, tmp_path, monkeypatch, entry, line):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my tools").mkdir()
    (tmp_path / "my tools" / "run").symlink_to(sys.executable)
    entry = {key: value.format(folder=tmp_path) for key, value in entry.items()}
    server = read({"notes": {**entry, "args": ["-v"]}}).servers["notes"]
    assert [server.command, *server.args] == [word.format(folder=tmp_path) for word in line]


def test_an_env_file_gives_what_env_does_not(read, tmp_path):
    (tmp_path / "notes.env").write_text("API_KEY=key-0123456789\r\nPORT=1\r\n", encoding="utf-8-sig")
    server = read({"notes": {"command": "run", "envFile": "notes.env", "env": {"PORT": 2}}}).servers["notes"]
    assert (server.env, server.secrets) == ({"API_KEY": "key-0123456789", "PORT": "2"}, ("key-0123456789",))


def test_servers_in_both_sections_are_read(read):
    found = read(json.dumps({"mcpServers": {"a": {"command": "run"}}, "servers": {"b": {"command": "run"}}}))
    assert list(found.servers) == ["a", "b"]


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "ssh", "args": ["box", "python3", "~/server.py"]},
        {"command": "sh", "args": ["-c", "$HOME/run"]},
        {"command": "docker", "args": ["run", "-e", "PATH=/opt/bin:$PATH"]},
        {"command": "server", "args": [], "env": {"DB_PASSWORD": "~root"}},
    ],
)
def test_what_is_meant_for_another_shell_or_is_a_password_stays_as_written(entry, tmp_path):
    (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"a": entry}}))
    server = read_servers(path).servers["a"]
    assert (list(server.args), server.env) == (entry["args"], entry.get("env", {}))


def test_a_server_may_stand_in_both_sections(tmp_path):
    sections = {"servers": {"a": {"command": "second"}}, "mcpServers": {"a": {"command": "first"}}}
    (path := tmp_path / "mcp.json").write_text(json.dumps(sections))
    assert read_servers(path).servers["a"].command == "first"
