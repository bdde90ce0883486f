import asyncio
import sys
import threading
from textwrap import dedent
from types import SimpleNamespace

import pytest

from agents_app.adapters.tools import discovery
from agents_app.adapters.tools.functions import to_json_value
from agents_app.engine.team.spec import PythonTool
from agents_app.runtime.tools.catalog import python_functions
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.tools import call


@pytest.fixture
def write(data_dir, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (data_dir / "tools").mkdir()

    def write_file(source, name="own.py", encoding="utf-8"):
        (data_dir / "tools" / name).write_bytes(dedent(source).encode(encoding))

    return write_file


@pytest.fixture
def gate(monkeypatch):
    """Lets a test and a tool's file wait for each other."""
    events = SimpleNamespace(entered=threading.Event(), opened=threading.Event())
    monkeypatch.setitem(sys.modules, "gate", events)
    yield events
    events.opened.set()


def toolbox(*names, **fields):
    return Toolbox(PythonTool(kind="python", name=name, **fields) for name in names)


def faults():
    return [(error.source, error.message) for error in python_functions().errors]


def test_the_signature_and_docstring_are_the_interface(write):
    write('''
        from __future__ import annotations
        from typing import Literal
        from agents_app.toolkit import ToolContext

        def quote(city: str, context: ToolContext, cabin: Literal["a", "b"] = "a", *more):
            """Quote a fare.

            Args:
                city: Where to.
            """
    ''')
    tool = toolbox("quote").tools["quote"]
    assert tool.description == "Quote a fare."
    assert tool.parameters == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where to."},
            "cabin": {"type": "string", "enum": ["a", "b"], "default": "a"},
        },
        "required": ["city"],
    }


@pytest.mark.parametrize("define", ["def", "async def"])
async def test_arguments_arrive_typed_and_the_result_leaves_as_json(write, define):
    write(f"""
        from dataclasses import dataclass
        from datetime import date, timedelta

        @dataclass
        class Stay:
            start: date
            nights: int

        {define} extend(stay: Stay, /, json: int = 1):
            return Stay(stay.start + timedelta(json), stay.nights)
    """)
    result = await call(toolbox("extend"), "extend", stay={"start": "2030-01-31", "nights": 2})
    assert result.value == {"start": "2030-02-01", "nights": 2}
    result = await call(toolbox("extend"), "extend", stay={"start": "soon", "nights": 2})
    assert result.error.startswith("The arguments do not fit: stay.start")


async def test_only_what_a_function_changes_in_state_is_returned_and_the_original_is_untouched(write):
    write("""
        from agents_app.toolkit import ToolContext

        def note(context: ToolContext, fail: bool = False):
            context.state["seen"].append(context.agent)
            del context.state["old"]
            assert not fail
    """)
    state = {"seen": [], "old": 1, "same": 2}
    assert (await call(toolbox("note"), "note", state)).changes == {"seen": ["clerk"], "old": None}
    assert (await call(toolbox("note"), "note", state, fail=True)).changes == {}
    assert state == {"seen": [], "old": 1, "same": 2}


@pytest.mark.parametrize("define", ["def", "async def"])
@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("raise ValueError('no seats')", "ValueError: no seats"),
        ("raise TimeoutError('the airline')", "TimeoutError: the airline"),
        ("raise SystemExit(2)", "It called sys.exit(2)."),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("raise asyncio.CancelledError", "The tool cancelled itself."),
        ("next(iter([]))", "StopIteration"),
    ],
)
async def test_whatever_a_function_raises_is_an_error_result(write, define, statement, error):
    write(f"import asyncio\n{define} fail():\n    {statement}")
    assert error in (await call(toolbox("fail"), "fail")).error


@pytest.mark.parametrize("define", ["def", "async def"])
async def test_a_function_that_blocks_holds_up_no_other(write, gate, define):
    write(f"import gate\n{define} slow():\n    gate.entered.set()\n    return gate.opened.wait()")
    write("import gate\nasync def quick():\n    gate.opened.set()", "other.py")
    tools = toolbox("slow", "quick")
    slow = asyncio.create_task(call(tools, "slow"))
    await asyncio.to_thread(gate.entered.wait)
    await call(tools, "quick")
    assert (await slow).value is True


async def test_a_function_that_never_returns_times_out(write, gate):
    write("import gate\ndef slow():\n    gate.opened.wait()")
    assert "timed out" in (await call(toolbox("slow", timeout=0.05), "slow")).error


async def test_a_generator_is_run_to_its_end(write):
    write("def count():\n    yield from (1, 2)")
    assert (await call(toolbox("count"), "count")).value == [1, 2]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef broken(:", "Line 2: SyntaxError"),
        ("\n\nimport not_installed", "Line 3: ModuleNotFoundError: No module named 'not_installed'"),
        ("raise SystemExit(1)", "Line 1: It called sys.exit(1)."),
        ("def finish_task(): ...", "finish_task cannot be a tool: its name"),
        ("def odd(x: 'Unknown'): ...", "odd cannot be a tool: name 'Unknown' is not defined."),
        ("import socket\ndef odd(x: socket.socket): ...", "odd cannot be a tool"),
        ("async def odd():\n    yield 1", "odd cannot be a tool: it is an async generator"),
        ("def fine(): ...", "fine is left out: tools/good.py has one too."),
    ],
)
def test_a_broken_file_is_reported_and_the_others_still_load(write, source, message):
    write("def fine(): ...", "good.py")
    write(source)
    ((where, said),) = faults()
    assert (where, said[: len(message)]) == ("tools/own.py", message)
    assert "fine" in python_functions().functions


def test_a_file_that_hangs_on_import_is_reported(write, gate, monkeypatch):
    python_functions()  # The examples load under the usual deadline.
    monkeypatch.setattr(discovery, "IMPORT_SECONDS", 0.05)
    write("import gate\ngate.opened.wait()")
    assert faults() == [("tools/own.py", "It is still being imported after 0.05 seconds.")]


def test_a_file_whose_import_failed_is_tried_again_once_what_it_lacked_is_there(write):
    write("from _late_rates import RATE\ndef rate(): return RATE")
    assert faults()
    write("RATE = 2", "_late_rates.py")
    assert not faults()


async def test_a_missing_function_points_to_the_broken_file(write):
    write("def gone(:")
    assert "problem in tools/own.py" in (await call(toolbox("gone"), "gone")).error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_an_edited_file_is_read_again_however_it_was_saved(write, encoding):
    for word in ("café", "thé"):
        write(f"def drink():\r\n    return '{word}'\r\n", encoding=encoding)
        assert (await call(toolbox("drink"), "drink")).value == word


def test_only_a_files_own_public_functions_are_tools(write):
    write("from os.path import join\ndef _helper(): ...\ndef offered(): ...\nclass Thing: ...")
    write("__all__ = ['listed']\ndef listed(): ...\ndef unlisted(): ...", "chosen.py")
    write("def private(): ...", "_shared.py")
    own = [name for name, found in python_functions().functions.items() if found.source.startswith("tools/")]
    assert own == ["listed", "offered"]


async def test_an_installed_plug_in_offers_its_functions(data_dir, monkeypatch, request):
    info = data_dir / "fares-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: fares\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[retinue.tools]\nfares = fares_plug\nlost = lost_plug:lost\n")
    (data_dir / "fares_plug.py").write_text("def fare(): return 99")
    monkeypatch.syspath_prepend(data_dir)
    discovery._plug_ins.cache_clear()
    request.addfinalizer(discovery._plug_ins.cache_clear)
    assert (await call(toolbox("fare"), "fare")).value == 99
    assert faults() == [("plug-in lost_plug:lost", "ModuleNotFoundError: No module named 'lost_plug'")]


def test_bytes_that_are_not_text_spoil_nothing_beside_them():
    assert to_json_value({"raw": b"\xff", "rows": [{3}]}) == {"raw": "b'\\xff'", "rows": [[3]]}
