"""Files from each kind of tool, through a worker."""

import json

import pytest

from agents_app.engine.files import pictures
from agents_app.engine.log import events
from agents_app.runtime.tools import catalog
from tests.support.documents import pdf, png
from tests.support.mcp_server import McpOverHttp
from tests.support.site import Site
from tests.support.teams import agent, call, calls, tool, use

FUNCTIONS = '''
from agents_app.toolkit import ToolContext

async def copy(name: str, context: ToolContext) -> list:
    """Saves a file's text and its first bytes."""
    context.files.write("../text.txt", context.files.text(name))
    context.files.write("start.bin", context.files[name][:4])
    return list(context.files)

def chart(context: ToolContext) -> str:
    """Saves a page whose data is in a script."""
    context.files.write("chart.html", "<h1>Cards</h1><script>draw([4111])</script>")
    return "Made."

def read_file(path: str) -> str:
    """The operator's own."""
    return path
'''


@pytest.fixture
def data_dir(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/mine.py").write_text(FUNCTIONS)
    return tmp_path


def test_a_python_tool_reads_the_files_of_its_agent_and_writes_others(desk, data_dir):
    hidden = {"at": "input", "matches": "4111", "action": "redact"}
    session = desk.start(
        agent("clerk", tools=["copy"]), tools=[{"name": "copy", "kind": "python"}], guards=[hidden]
    )
    script = [use("copy", name="b.pdf"), use("copy", name="a.pdf")]
    desk.say(session, "Copy", ("a.pdf", pdf("Card 4111", "Page two")), script=script)
    failed, copied = (entry.event for entry in desk.logged(session, events.CallFinished))
    assert failed.error == "You have no file “b.pdf”. Your files are: a.pdf."
    assert copied.result == ["a.pdf", "text.txt", "start.bin"]
    assert desk.get(session, "files/text.txt").content == b"Card [redacted]\nPage two"
    assert desk.get(session, "files/start.bin").content == b"%PDF"


def test_an_operators_function_keeps_a_name_that_a_file_tool_has_too(db, data_dir):
    assert catalog.kind_of(catalog.all_tools()["read_file"]) == "python"


def test_the_files_in_http_responses_become_the_sessions(desk):
    with Site() as site:
        site.answer("/chart", png(), headers={"Content-Type": "image/png"})
        site.answer("/terms.pdf", pdf("Refunds take 30 days."), headers={"Content-Type": "application/pdf"})
        offered = {
            "Content-Type": "text/csv",
            "Content-Disposition": "attachment; filename*=UTF-8''%C3%A9.csv",
        }
        site.answer("/export", b"tea,3", headers=offered)
        site.answer("/plain", {"rate": 190})
        paths = {"chart": "/chart?x=1", "terms": "/terms.pdf", "export": "/export", "plain": "/plain"}
        tools = [tool(name, kind="http", url=site.url + path) for name, path in paths.items()]
        session = desk.start(agent("clerk", tools=list(paths)), tools=tools)
        desk.say(session, "Fetch", script=[calls(*map(call, paths))])
    assert sorted(desk.files(session)) == ["chart.png", "terms.pdf", "é.csv"]
    assert [file.name for file in pictures.in_messages(desk.requests[-1].messages)] == ["chart.png"]
    assert (desk.saw.count("Refunds take 30 days."), desk.saw.count("tea,3")) == (1, 1)


def test_a_picture_from_an_mcp_server_becomes_the_sessions(desk, data_dir):
    lobby = {"name": "lobby", "kind": "mcp", "server": "hotels", "tool": "fetch_url"}
    with McpOverHttp() as server:
        (data_dir / "mcp.json").write_text(json.dumps({"mcpServers": {"hotels": {"url": server.url}}}))
        session = desk.start(agent("clerk", tools=["lobby"]), tools=[lobby])
        desk.say(session, "Show it", script=[use("lobby")])
    assert desk.get(session, "files/fetch_url.png").content == b"picture"
    assert "The lobby:" in desk.saw


def test_an_agent_reads_the_source_of_html_that_it_wrote_and_the_text_of_html_that_it_is_sent(desk):
    html = "<h1>Sales</h1><script>draw([4, 2])</script>"
    session = desk.start(agent("clerk", tools=["write_file"]))
    reads = (use("read_file", name=name) for name in ("sent.html", "own.html"))
    script = [use("write_file", name="own.html", text=html), *reads]
    desk.say(session, "Copy it.", ("sent.html", html.encode()), script=script)
    assert [each.event.result for each in desk.logged(session, events.CallFinished)[1:]] == ["# Sales", html]


def test_an_output_guard_sees_the_scripts_of_a_page_that_a_tool_writes(desk, data_dir):
    session = desk.start(
        agent("clerk", tools=["chart"]),
        tools=[{"name": "chart", "kind": "python"}],
        guards=[{"at": "output", "matches": "4111", "action": "block"}],
    )
    desk.say(session, "Draw it.", script=[use("chart")])
    assert list(desk.files(session)) == ["chart.html"]
    assert "files" not in desk.get(session, "messages").json()["items"][-1]
