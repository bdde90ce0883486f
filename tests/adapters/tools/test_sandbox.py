import asyncio
import json
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from agents_app.adapters.skills import reading
from agents_app.adapters.tools import sandbox
from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.sandbox import Limits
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
    ran = await sandbox.run_script(skill, path, list(arguments), Limits(**limits), sandboxed=sandboxed)
    return ran.output


async def run_code(code, files=None, *, sandboxed=True, python=sys.executable, **limits):
    found, keep = sandbox.Interpreter.find(python), sandbox.Keep(count=3, size=100, total=150)
    return await sandbox.run_code(found, code, files or {}, Limits(**limits), keep, sandboxed=sandboxed)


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


def is_running(mark):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes().startswith(mark.encode()):
                return True
    return False


async def test_stopping_a_run_ends_all_that_it_started(sandboxed):
    mark = uuid.uuid4().hex
    code = f"import subprocess; subprocess.run(['{mark}', '60'], executable='sleep')"
    task = asyncio.create_task(run_code(code, sandboxed=sandboxed))
    await asyncio.to_thread(until, lambda: is_running(mark))
    task.cancel()
    await asyncio.wait([task])
    await asyncio.to_thread(until, lambda: not is_running(mark))


async def test_code_has_its_interpreters_packages_and_gives_back_what_is_new_or_changed(sandboxed):
    code = (
        "import os, yaml\n"
        "print(yaml.safe_load(open('kept.yaml')))\n"
        "open('changed.txt', 'a').write('!'); os.mkdir('out'); open('out/é.bin', 'wb').write(bytes(3))\n"
        "open(os.path.expanduser('~/.cache'), 'w').write('a library wrote this')"
    )
    ran = await run_code(code, {"kept.yaml": b"a: 1", "changed.txt": b"Hi"}, sandboxed=sandboxed)
    assert ran.output == {"exit_code": 0, "stdout": "{'a': 1}\n", "stderr": ""}
    assert (ran.files, ran.left) == ({"changed.txt": b"Hi!", "out/é.bin": bytes(3)}, {})


async def test_links_and_files_past_the_limits_are_left_behind_with_the_reason(sandboxed, tmp_path):
    (tmp_path / "note.txt").write_text("Private")
    code = (
        f"import os; os.symlink({str(tmp_path)!r}, 'a'); os.symlink({str(tmp_path / 'note.txt')!r}, 'b')\n"
        "os.mkfifo('c')\n"
        "for name, size in zip('defghi', (101, 100, 100, 1, 1, 1)): open(name, 'wb').write(bytes(size))"
    )
    ran = await run_code(code, sandboxed=sandboxed)
    assert list(ran.files) == ["e", "g", "h"]
    assert ran.left == {**dict.fromkeys("abc", "not_a_file"), "d": "size", "f": "total", "i": "count"}


async def test_the_limit_on_memory_is_for_all_processes_together(sandboxed):
    code = "import os, time; os.fork(); os.fork(); held = b'x' * 30 * 2**20; time.sleep(60)"
    with pytest.raises(ToolError, match="The code was ended at its limit of 80 MiB of memory"):
        await run_code(code, sandboxed=sandboxed, memory=80 * 2**20)


async def test_each_run_has_its_own_allowance_of_processes(bubblewrap):
    code = (
        "import subprocess, time\n"
        "for count in range(20):\n"
        "    try: subprocess.Popen(['sleep', '60'])\n"
        "    except BlockingIOError: break\n"
        "time.sleep(0.3); print(count)"
    )
    runs = await asyncio.gather(run_code(code, processes=5), run_code(code, processes=5))
    assert [ran.stdout for ran in runs] == ["4\n", "4\n"]


async def test_without_a_sandbox_a_run_with_too_many_processes_is_ended():
    code = "import subprocess; [subprocess.Popen(['sleep', '60']) for _ in range(8)][0].wait()"
    with pytest.raises(ToolError, match="limit of 5 processes"):
        await run_code(code, sandboxed=False, processes=5)


@pytest.mark.parametrize("folder", sandbox.SCRATCH_FOLDERS)
async def test_many_small_files_cannot_fill_the_server(bubblewrap, folder):
    code = f"for name in range(40): open(f'{folder}/{{name}}', 'wb').write(bytes(2**16))"
    assert "No space left on device" in (await run_code(code, file_size=2**20)).stderr


async def test_without_a_sandbox_an_attachment_cannot_stand_in_for_a_module():
    files = {"csv.py": b"print('attached')"}
    assert (await run_code("import csv", files, sandboxed=False)).stdout == ""


@pytest.mark.parametrize(
    ("name", "error"), [("/no/python", "cannot be run: No such file"), ("true", "is not a Python 3")]
)
def test_an_interpreter_that_is_not_one_is_named(name, error):
    with pytest.raises(ToolError, match=f"{name} {error}"):
        sandbox.Interpreter.find(name)


def test_a_server_without_bubblewrap_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert sandbox._isolation.__wrapped__()[1] == "bubblewrap is not installed on the server"
