"""The program that starts a script or a model's code, holds it to its limits, and reports what it did.

`sandbox.py` runs this file's source on a bare interpreter, so it imports only the standard library. Under
bubblewrap it is the sandbox's first process, which no other process there can signal. A job comes on standard
input and the report leaves on standard output, each as a line of JSON followed by the bytes of its files. The
server therefore never opens a path that the code could have written.
"""

import ctypes
import hashlib
import json
import os
import re
import resource
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

NOBODY = 65534
CLONE_NEWUSER, PR_SET_DUMPABLE = 0x10000000, 4  # from Linux's headers
CHECK_INTERVAL = 0.05  # seconds
MAX_INODES = 20_000  # An empty file takes the kernel's memory, and none of its folder's size.


class Run:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job, self.limits = job, job["limits"]
        self.is_sandboxed = job["sandboxed"] and os.getpid() == 1
        self.exit_code: int | None = None

    def isolate(self) -> None:
        """Become a user whose processes Linux counts, and put this process out of the code's reach."""
        if os.getuid() == 0:  # Root is exempt from the limit on processes.
            with suppress(OSError):  # A user namespace has no other user, and `_limit_passed` must do.
                os.setgroups([])
                os.setgid(NOBODY)
                os.setuid(NOBODY)
        # Processes are counted by user namespace, so in a new one no other run counts against this one.
        # It maps no user, so the code cannot make a namespace of its own and mount a larger folder there.
        libc = ctypes.CDLL(None)
        libc.unshare(CLONE_NEWUSER)
        libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)

    def execute(self) -> dict[str, Any]:
        self.child = subprocess.Popen(
            self.job["command"],
            env=self.job["environment"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=self._set_limits,
        )
        assert self.child.stdout
        assert self.child.stderr
        self.outputs = {pipe.fileno(): bytearray() for pipe in (self.child.stdout, self.child.stderr)}
        try:
            limit = self._watch()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(-1 if self.is_sandboxed else -self.child.pid, signal.SIGKILL)
        stdout, stderr = (data.decode(errors="replace") for data in self.outputs.values())
        return {"exit_code": self.exit_code, "stdout": stdout, "stderr": stderr, "limit": limit}

    def _set_limits(self) -> None:
        limits = {"DATA": self.limits["memory"], "FSIZE": self.limits["file_size"], "CORE": 0}
        # Before 5.14, and outside a user namespace, Linux would count the server's own threads too.
        if self.is_sandboxed and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14):
            limits["NPROC"] = self.limits["processes"] + 1  # This process is one of them.
        for name, limit in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (limit, limit))

    def _watch(self) -> str | None:
        """Collect the output until the program ends. Return the name of a limit that it passed first."""
        selector = selectors.DefaultSelector()
        for descriptor in (*self.outputs, sys.stdin.fileno()):
            selector.register(descriptor, selectors.EVENT_READ)
        checked = started = time.monotonic()
        while True:
            self._reap()
            has_ended, has_pipes = self.exit_code is not None, len(selector.get_map()) > 1
            ready = selector.select(0 if has_ended else CHECK_INTERVAL if has_pipes else 0.005)
            if has_ended and not ready:
                return None
            for key, _ in ready:
                if not self._read(key.fd):
                    selector.unregister(key.fd)
            if max(map(len, self.outputs.values())) > self.limits["output"]:
                return "output"
            if time.monotonic() - started > self.limits["seconds"]:
                return "seconds"
            if time.monotonic() - checked >= CHECK_INTERVAL:
                if limit := self._limit_passed():
                    return limit
                checked = time.monotonic()

    def _read(self, descriptor: int) -> bool:
        if descriptor not in self.outputs:  # The input has closed: the user pressed Stop, or the worker died.
            sys.exit(1)
        chunk = os.read(descriptor, 2**16)
        self.outputs[descriptor] += chunk
        return bool(chunk)

    def _reap(self) -> None:
        """Collect ended processes. In the sandbox, orphans become this process's children."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.child.pid:
                    self.exit_code = os.waitstatus_to_exitcode(ended[1])

    def _limit_passed(self) -> str | None:
        """Check the limits on the whole run. The kernel has them only for each process, or not at all."""
        processes = list(self._processes())
        if len(processes) > self.limits["processes"]:
            return "processes"
        if sum(map(_memory, processes)) > self.limits["memory"]:
            return "memory"
        folders = map(os.statvfs, self.job["folders"] if self.is_sandboxed else ())
        return "file_count" if sum(each.f_files - each.f_ffree for each in folders) > MAX_INODES else None

    def _processes(self) -> Iterator[Path]:
        for process in Path("/proc").glob("[0-9]*"):
            pid = int(process.name)
            with suppress(OSError):  # It has just ended.
                if pid != 1 if self.is_sandboxed else os.getsid(pid) == self.child.pid:
                    yield process


def _memory(process: Path) -> int:
    """The bytes that a process holds. Pages that it shares count in part, unless it hides its map."""
    for name, field in (("smaps_rollup", b"Pss"), ("status", b"VmRSS")):
        with suppress(OSError):
            if found := re.search(rb"(?m)^%b:\s+(\d+) kB" % field, (process / name).read_bytes()):
                return int(found[1]) * 1024
    return 0


def _unpack(sizes: dict[str, int]) -> dict[str, bytes]:
    """Write the job's files into the current folder, and return their hashes."""
    hashes = {}
    for name, size in sizes.items():
        data = sys.stdin.buffer.read(size)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
        hashes[name] = hashlib.sha256(data).digest()
    return hashes


def _collect(given: dict[str, bytes], keep: dict[str, int]) -> tuple[dict[str, bytes], dict[str, str]]:
    """The files that are new or changed and, with a code for the reason, those that are left behind."""
    files: dict[str, bytes] = {}
    left = {}
    for path in _paths(Path()):
        name = path.as_posix()
        try:
            if path.is_symlink() or not path.is_file():
                left[name] = "not_a_file"
                continue
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                if name in given and hashlib.file_digest(file, "sha256").digest() == given[name]:
                    continue
                file.seek(0)
                if len(files) == keep["count"]:
                    left[name] = "count"
                elif (size := path.stat().st_size) > keep["size"]:
                    left[name] = "size"
                elif size + sum(map(len, files.values())) > keep["total"]:
                    left[name] = "total"
                else:
                    files[name] = file.read(size)
        except OSError:
            left[name] = "unreadable"
    return files, left


def _paths(folder: Path) -> Iterator[Path]:
    """All that is below a folder, apart from hidden files and Python's caches. No link is followed."""
    with suppress(OSError, RecursionError):
        for path in sorted(folder.iterdir()):
            if not path.name.startswith(".") and path.name != "__pycache__":
                yield from _paths(path) if not path.is_symlink() and path.is_dir() else [path]


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    run = Run(job)
    with suppress(OSError):  # If the machine runs out of memory, the kernel ends this run first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    if run.is_sandboxed:
        run.isolate()
    given = _unpack(job["files"])
    try:
        report = run.execute()
    except OSError as error:
        sys.exit(error.strerror)
    files, left = _collect(given, job["keep"]) if job["keep"] and not report["limit"] else ({}, {})
    report |= {"files": {name: len(data) for name, data in files.items()}, "left": left}
    sys.stdout.buffer.writelines([json.dumps(report).encode(), b"\n", *files.values()])


if __name__ == "__main__":
    main()
