import asyncio
import json
from pathlib import Path

import pytest

from agents_app.adapters.skills import reading, sandbox
from agents_app.adapters.skills.sandbox import Limits
from agents_app.adapters.tools.errors import ToolError
from tests.support.programs import find_program, until
from tests.support.site import Site
from tests.support.skills import encoded, files


@pytest.fixture
def bubblewrap():
    find_program("bwrap")
    if error := sandbox.unavailable_reason():
        pytest.skip(error)


@pytest.fixture(params=[True, False], ids=["sandboxed", "bare"])
def sandboxed(request):
    if request.param:
        request.getfixturevalue("bubblewrap")
    return request.param


async def run(code, *arguments, sandboxed=True, path="scripts/s.py", **limits):
    skill = reading.read(encoded(files("s", more={path: code, "data.txt": "kept"}))).skill
    return await sandbox.run(skill, path, list(arguments), Limits(**limits), sandboxed=sandboxed)


async def test_a_script_gets_its_arguments_unparsed_a_clean_environment_and_a_fresh_copy(
    sandboxed, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    code = (
        "import json, os, sys\n"
        "print(json.dumps([sys.argv[1:], sorted(set(os.environ) - {'PWD'}), open('data.txt').read()]))\n"
        "open('data.txt', 'w').write('changed'); sys.exit('Oops')"
    )
    for _ in range(2):
        result = await run(code, "$HOME; echo *", "--", sandboxed=sandboxed)
        assert json.loads(result["stdout"]) == [["$HOME; echo *", "--"], ["HOME", "LANG", "PATH"], "kept"]
        assert (result["exit_code"], result["stderr"]) == (1, "Oops\n")


async def test_a_shell_script_that_was_saved_on_windows_runs(sandboxed):
    result = await run('\ufeffset -e\r\necho "$1"\r\n', "hi", path="scripts/s.sh", sandboxed=sandboxed)
    assert result == {"exit_code": 0, "stdout": "hi\n", "stderr": ""}


async def test_only_the_sandbox_keeps_a_script_from_the_servers_files_and_network(sandboxed, tmp_path):
    (note := tmp_path / "note.txt").write_text("Private")
    with Site() as site:
        fetched = await run(f"from urllib.request import urlopen; urlopen('{site.url}')", sandboxed=sandboxed)
    opened = await run(f"open({str(note)!r})", sandboxed=sandboxed)
    assert (fetched["exit_code"], opened["exit_code"], len(site.visits)) == (
        (1, 1, 0) if sandboxed else (0, 0, 1)
    )


async def test_time_output_and_memory_are_limited(sandboxed):
    with pytest.raises(ToolError, match=r"limit of 0\.2 s"):
        await run("import time; time.sleep(60)", sandboxed=sandboxed, seconds=0.2)
    with pytest.raises(ToolError, match="limit of 1,000 bytes of output: yyy"):
        await run("while True: print('y' * 99)", sandboxed=sandboxed, output=1000)
    assert "MemoryError" in (await run("bytearray(2**28)", sandboxed=sandboxed, memory=2**27))["stderr"]


async def test_stopping_a_run_ends_the_script(tmp_path):
    mark = tmp_path / "pid"
    code = f"import os, time; open({str(mark)!r}, 'w').write(str(os.getpid())); time.sleep(60)"
    task = asyncio.create_task(run(code, sandboxed=False))
    await asyncio.to_thread(until, lambda: mark.exists() and mark.read_text())
    task.cancel()
    await asyncio.wait([task])
    await asyncio.to_thread(until, lambda: not Path("/proc", mark.read_text()).exists())


def test_a_server_without_bubblewrap_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert sandbox.unavailable_reason.__wrapped__() == "bubblewrap is not installed on the server"
