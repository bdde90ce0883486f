"""Running third-party code where it can block neither the engine's loop nor the process's exit.

Python joins an executor's threads at exit, so one hung call would block shutdown. These threads are daemons.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[str, asyncio.AbstractEventLoop] = {}
_loops_lock = threading.Lock()


def start(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(for_asyncio(function)())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, name="tool", daemon=True).start()
    return future


def for_asyncio(function: Callable[[], T]) -> Callable[[], T]:
    """The function with StopIteration raised as RuntimeError. asyncio would wait for ever for the former."""

    def run() -> T:
        try:
            return function()
        except StopIteration as error:
            raise RuntimeError("A function on another thread raised StopIteration.") from error

    return run


async def on_thread(function: Callable[[], T]) -> T:
    """Run on a new thread. Cancelling abandons the thread, since nothing can interrupt one."""
    return await asyncio.wrap_future(start(function))


async def on_loop(name: str, coroutine: Coroutine[Any, Any, T]) -> T:
    """Run on the long-lived event loop of that name. Cancelling does not wait for clean-up there."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, _loop(name)))


def has_loop(name: str) -> bool:
    return name in _loops


def _loop(name: str) -> asyncio.AbstractEventLoop:
    with _loops_lock:
        if name not in _loops:
            _loops[name] = asyncio.new_event_loop()
            threading.Thread(target=_run_forever, args=[_loops[name]], name=name, daemon=True).start()
        return _loops[name]


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio lets these two out of any task, and they stop the loop.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
