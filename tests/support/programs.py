"""Finding and waiting for the programs that tests start."""

import os
import shutil
import socket
import time

import pytest


def find_program(*names, also_in=()):
    """The path of the first of `names` that exists. Without one the test is skipped, or fails in CI."""
    search = os.pathsep.join([os.environ.get("PATH", ""), *map(str, also_in)])
    for name in names:
        if path := shutil.which(name, path=search):
            return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{names[0]} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=60):
    """Wait for a truthy value. The deadline only ends a test that hangs; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"this never came true: {condition}"
        time.sleep(0.02)
    return value
