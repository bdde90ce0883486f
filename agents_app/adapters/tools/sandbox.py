"""Running a skill's script or a model's code: in a scratch folder, and under bubblewrap where that works.

`supervisor.py` is the other half. It runs inside the sandbox, and enforces the limits.
"""

import asyncio
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from weakref import WeakKeyDictionary

from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.skills.package import Skill
from agents_app.engine.text import clean_text, shorten

PATH = "/usr/local/bin:/usr/bin:/bin"
FOLDER = "/skill"  # Scripts may know it by this name.
SCRATCH_FOLDERS = (FOLDER, "/tmp", "/dev/shm")
CODE_FILE = ".code.py"
MAX_RUNS = 4  # at once, in each worker
GRACE = 15  # seconds beyond a run's limit, for moving its files in and out

# The interpreter that the virtual environment was made from, so a script has none of Retinue's packages.
PYTHON = os.path.realpath(sys.executable)
INTERPRETERS = {".py": PYTHON, ".sh": "bash", ".js": "node", ".mjs": "node"}

# Programs and their libraries. Not all of /usr, where containers often keep an application and its keys.
_SYSTEM = [
    *("/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts"),
    *(f"/usr/{name}" for name in ("bin", "lib", "lib64", "libexec", "share", "local/bin", "local/lib")),
    *(os.path.realpath(path) for path in (PYTHON, f"{sys.base_prefix}/lib")),
]
_AS_USER = ("--unshare-all", "--cap-drop", "ALL")
# Root makes no user namespace here, so that the supervisor can become another user.
_AS_ROOT = (
    *("--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"),
)
# Numerical libraries start a thread for each core, and threads count as processes.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")

_places: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    memory: int = 512 * 2**20  # bytes, for all processes together
    file_size: int = 50 * 2**20  # bytes, for each file, and in the sandbox for all that a folder gains
    output: int = 100_000  # bytes, of stdout and of stderr
    processes: int = 64  # at once, with their threads

    def describe(self, name: str) -> str:
        return {
            "seconds": f"its limit of {self.seconds:g} s",
            "memory": f"its limit of {self.memory // 2**20:,} MiB of memory",
            "output": f"its limit of {self.output:,} bytes of output",
            "processes": f"its limit of {self.processes} processes",
            "file_count": "its limit on the number of files",
        }[name]


@dataclass(frozen=True)
class Keep:
    """How much of what a run writes is brought back."""

    count: int
    size: int  # bytes, for each file
    total: int


@dataclass(frozen=True)
class Result:
    exit_code: int
    stdout: str
    stderr: str
    files: Mapping[str, bytes]  # those that are new or changed, by path
    left: Mapping[str, str]  # why others were not kept: a field of `Keep`, `not_a_file` or `unreadable`

    @property
    def output(self) -> dict[str, object]:
        return {"exit_code": self.exit_code, "stdout": self.stdout, "stderr": self.stderr}


@dataclass(frozen=True)
class Interpreter:
    """A Python that the operator has named."""

    executable: str
    prefixes: tuple[str, ...]  # of its virtual environment, if it has one, and of its installation

    @staticmethod
    @cache
    def find(name: str) -> "Interpreter":
        """Ask the interpreter where it is installed. Raises ToolError if it is not a Python."""
        question = "import json, sys; print(json.dumps([sys.executable, sys.prefix, sys.base_prefix]))"
        environment = {key: os.environ[key] for key in ("PATH", "HOME") if key in os.environ}
        command = [str(Path(name).expanduser()), "-I", "-c", question]
        try:
            answer = subprocess.run(command, capture_output=True, timeout=30, env=environment, check=True)
            executable, prefix, base = json.loads(answer.stdout)
        except OSError as error:
            raise ToolError(f"{name} cannot be run: {error.strerror}.") from None
        except (subprocess.SubprocessError, ValueError, TypeError):
            raise ToolError(f"{name} is not a Python 3 interpreter.") from None
        executable = os.path.realpath(executable) if prefix == base else executable
        return Interpreter(executable, tuple(dict.fromkeys([prefix, base, os.path.realpath(base)])))

    def mounts(self) -> Iterator[str]:
        """Its program and libraries. Never a whole prefix, which may also be a project's folder."""
        program = os.path.realpath(self.executable)
        libraries = [f"{each}/{name}" for each in self.prefixes for name in ("lib", "lib64", "pyvenv.cfg")]
        for path in (program, *libraries):
            if not _is_system(path):
                yield from _mount(path)
        if program != self.executable and not _is_system(self.executable):
            yield from (*_parents(self.executable), "--symlink", program, self.executable)


@dataclass(frozen=True)
class _Job:
    noun: str  # what its errors call it
    command: Sequence[str]
    files: Mapping[str, bytes]
    limits: Limits
    environment: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[str] = ()
    keep: Keep | None = None


def unavailable_reason() -> str | None:
    """Why bubblewrap cannot be used here, or None if it works."""
    return _isolation()[1]


async def run_script(
    skill: Skill, path: str, arguments: list[str], limits: Limits, *, sandboxed: bool
) -> Result:
    """Run a script in a copy of its skill. Raises ToolError where it could not run to its end."""
    program = INTERPRETERS[Path(path).suffix]
    if not (interpreter := shutil.which(program, path=PATH)):
        raise ToolError(f"The server has no {program} to run {path} with.")
    files = await asyncio.to_thread(lambda: dict(skill.files))  # Those of a large skill are fetched.
    files |= {each: skill.texts.get(each, "").encode() for each in skill.scripts}
    return await _run(_Job("script", [interpreter, path, *arguments], files, limits), sandboxed)


async def run_code(
    python: Interpreter, code: str, files: Mapping[str, bytes], limits: Limits, keep: Keep, *, sandboxed: bool
) -> Result:
    """Run Python in a folder with these files. Raises ToolError where it could not run to its end."""
    # Without a sandbox, only the code that was approved may run, and no attachment named like a module.
    command = [python.executable, "-u", *([] if sandboxed else ["-I"]), CODE_FILE]
    environment = {"PATH": f"{Path(python.executable).parent}:{PATH}", "MPLBACKEND": "Agg", **_ONE_THREAD}
    files = {**files, CODE_FILE: code.encode()}
    return await _run(_Job("code", command, files, limits, environment, [*python.mounts()], keep), sandboxed)


async def _run(job: _Job, sandboxed: bool) -> Result:
    if os.name != "posix":
        raise ToolError(f"The {job.noun} cannot run on this operating system.")
    async with _places.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(MAX_RUNS)):
        return await _run_now(job, sandboxed)


async def _run_now(job: _Job, sandboxed: bool) -> Result:
    with TemporaryDirectory(prefix="retinue-run-", ignore_cleanup_errors=True) as scratch:
        size = job.limits.file_size + sum(len(data) + 4096 for data in job.files.values())
        wrapper = _bubblewrap(_isolation()[0], size, job.mounts) if sandboxed else []
        try:
            process = await asyncio.create_subprocess_exec(
                *wrapper,
                *(PYTHON, "-I", "-S", "-c", _supervisor_source()),
                cwd=scratch,
                env={"LANG": "C.UTF-8"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError(f"The {job.noun} could not be started: {error.strerror}.") from None
        try:
            async with asyncio.timeout(job.limits.seconds + GRACE):
                report, complaint = await _exchange(process, _request(job, sandboxed, scratch))
        except TimeoutError:
            raise ToolError(f"The {job.noun} was ended at {job.limits.describe('seconds')}.") from None
        finally:
            await _end(process)  # This also runs when the user presses Stop.
    if process.returncode:
        reason = shorten(complaint.decode(errors="replace").strip(), 500) or "it was killed"
        raise ToolError(f"The {job.noun} could not be run: {clean_text(reason)}.")
    return _result(job, io.BytesIO(report))


def _request(job: _Job, sandboxed: bool, scratch: str) -> list[bytes]:
    header = {
        "command": job.command,
        "environment": {"PATH": PATH, "HOME": FOLDER if sandboxed else scratch, "LANG": "C.UTF-8"}
        | dict(job.environment),
        "sandboxed": sandboxed,
        "folders": SCRATCH_FOLDERS,
        "limits": asdict(job.limits),
        "keep": job.keep and asdict(job.keep),
        "files": {name: len(data) for name, data in job.files.items()},
    }
    return [f"{json.dumps(header)}\n".encode(), *job.files.values()]


async def _exchange(process: asyncio.subprocess.Process, request: list[bytes]) -> tuple[bytes, bytes]:
    """Like `communicate`, but this leaves standard input open, because closing it ends the run."""
    assert process.stdin
    assert process.stdout
    assert process.stderr
    with suppress(ConnectionError):  # It has failed already, and its standard error says why.
        for data in request:
            process.stdin.write(data)
            await process.stdin.drain()
    report, complaint, _ = await asyncio.gather(process.stdout.read(), process.stderr.read(), process.wait())
    return report, complaint


async def _end(process: asyncio.subprocess.Process) -> None:
    assert process.stdin
    process.stdin.close()
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), 2)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _result(job: _Job, stream: io.BytesIO) -> Result:
    report = json.loads(stream.readline())
    stdout, stderr = clean_text(report["stdout"]), clean_text(report["stderr"])
    if report["limit"]:
        ended = f"The {job.noun} was ended at {job.limits.describe(report['limit'])}"
        raise ToolError(f"{ended}: {(stdout or stderr)[:2000]}…" if stdout or stderr else f"{ended}.")
    files = {clean_text(name): stream.read(size) for name, size in report["files"].items()}
    left = {clean_text(name): reason for name, reason in report["left"].items()}
    return Result(report["exit_code"], stdout, stderr, files, left)


@cache
def _supervisor_source() -> str:
    return Path(__file__).with_name("supervisor.py").read_text(encoding="utf-8")


@cache
def _isolation() -> tuple[tuple[str, ...], str | None]:
    """The options with which bubblewrap works here, or else why it does not."""
    if not shutil.which("bwrap"):
        return _AS_USER, "bubblewrap is not installed on the server"
    # In a container, root may lack the right to make namespaces except as any user can.
    for options in (_AS_ROOT, _AS_USER) if os.getuid() == 0 else (_AS_USER,):
        command = [*_bubblewrap(options, 2**20, ()), PYTHON, "-I", "-S", "-c", "import ctypes"]
        try:
            trial = subprocess.run(command, capture_output=True, text=True, timeout=10, env={}, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            return options, f"bubblewrap does not work on the server ({error})"
        if not trial.returncode:
            return options, None
    return _AS_USER, f"bubblewrap does not work on the server ({trial.stderr.strip()})"


def _bubblewrap(options: Sequence[str], size: int, mounts: Sequence[str]) -> list[str]:
    """Every folder that can be written is in memory, and holds `size` bytes."""
    in_memory = ("--perms", "1777", "--size", str(size), "--tmpfs")
    return [
        str(shutil.which("bwrap")),
        *options,
        *("--die-with-parent", "--new-session", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"),
        *(word for folder in SCRATCH_FOLDERS for word in (*in_memory, folder)),
        *(word for path in _SYSTEM for word in _mount(path)),
        *mounts,
        *("--chdir", FOLDER, "--remount-ro", "/dev", "--remount-ro", "/", "--"),
    ]


def _mount(path: str) -> list[str]:
    return [*_parents(path), "--ro-bind-try", path, path]


def _parents(path: str) -> list[str]:
    """Make the folders above a path. Left to itself, bubblewrap makes them so that only root can enter."""
    return [word for folder in reversed(Path(path).parents[:-1]) for word in ("--dir", str(folder))]


def _is_system(path: str) -> bool:
    return any(Path(path).is_relative_to(folder) for folder in _SYSTEM)
