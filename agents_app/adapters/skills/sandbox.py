"""Running one script of a skill: in a scratch copy, with no shell, and under bubblewrap where that works."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.skills.package import Skill
from agents_app.engine.text import clean_text

PATH = "/usr/local/bin:/usr/bin:/bin"
HOME = "/skill"

# The interpreter that the virtual environment was made from, so a script has none of Retinue's packages.
PYTHON = os.path.realpath(sys.executable)
INTERPRETERS = {".py": PYTHON, ".sh": "bash", ".js": "node", ".mjs": "node"}

# Programs and their libraries. Not all of /usr, where containers often keep an application and its keys.
_SYSTEM = [
    *("/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"),
    *(f"/usr/{name}" for name in ("bin", "lib", "lib64", "libexec", "share", "local/bin", "local/lib")),
    *(os.path.realpath(path) for path in (PYTHON, f"{sys.base_prefix}/lib")),
]

# Sets the limits and becomes the script. `preexec_fn` would do that too, but is unsafe among threads.
_LAUNCHER = """
import os, resource, sys
for name, limit in (("DATA", int(sys.argv[1])), ("FSIZE", int(sys.argv[2])), ("CORE", 0)):
    resource.setrlimit(getattr(resource, "RLIMIT_" + name), (limit, limit))
os.execv(sys.argv[3], sys.argv[3:])
"""


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    memory: int = 512 * 2**20  # bytes, for each process
    file_size: int = 50 * 2**20
    output: int = 100_000  # bytes, of stdout and of stderr


@cache
def unavailable_reason() -> str | None:
    """Why bubblewrap cannot be used here, or None if it works."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed on the server"
    with TemporaryDirectory() as folder:
        command = [*_bubblewrap(Path(folder), Limits()), PYTHON, "-c", ""]
        try:
            trial = subprocess.run(command, capture_output=True, text=True, timeout=10, env={}, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bubblewrap does not work on the server ({error})"
    return f"bubblewrap does not work on the server ({trial.stderr.strip()})" if trial.returncode else None


async def run(
    skill: Skill, path: str, arguments: list[str], limits: Limits, *, sandboxed: bool
) -> dict[str, object]:
    """The script's exit code and output. Raises ToolError where it could not run to its end."""
    program = INTERPRETERS[Path(path).suffix]
    if os.name != "posix":
        raise ToolError("Scripts cannot run on this operating system.")
    if not (interpreter := shutil.which(program, path=PATH)):
        raise ToolError(f"The server has no {program} to run {path} with.")
    with TemporaryDirectory(prefix="retinue-skill-", ignore_cleanup_errors=True) as scratch:
        await asyncio.to_thread(_copy, skill, Path(scratch))
        launch = [PYTHON, "-I", "-c", _LAUNCHER, str(limits.memory), str(limits.file_size)]
        command = [*(_bubblewrap(Path(scratch), limits) if sandboxed else []), *launch, interpreter, path]
        environment = {"PATH": PATH, "HOME": HOME if sandboxed else scratch, "LANG": "C.UTF-8"}
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                *arguments,
                cwd=scratch,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError(f"The script could not be started: {error.strerror}.") from None
        return await _outcome(process, limits)


async def _outcome(process: asyncio.subprocess.Process, limits: Limits) -> dict[str, object]:
    assert process.stdout
    assert process.stderr
    outputs = {process.stdout: bytearray(), process.stderr: bytearray()}

    def end() -> None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    async def collect(stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(2**16):
            outputs[stream] += chunk[: limits.output + 1 - len(outputs[stream])]
            if len(outputs[stream]) > limits.output:
                end()

    try:
        async with asyncio.timeout(limits.seconds):
            await asyncio.gather(*map(collect, outputs), process.wait())
    except TimeoutError:
        raise ToolError(f"The script was ended at its limit of {limits.seconds:g} s.") from None
    finally:
        end()  # Ends the script's children too, and also runs when the user presses Stop.
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), 0.5)
    stdout, stderr = (clean_text(data.decode(errors="replace")) for data in outputs.values())
    if any(len(data) > limits.output for data in outputs.values()):
        start = (stdout or stderr)[:2000]
        raise ToolError(f"The script was ended at its limit of {limits.output:,} bytes of output: {start}…")
    return {"exit_code": process.returncode, "stdout": stdout, "stderr": stderr}


def _copy(skill: Skill, folder: Path) -> None:
    for path, data in skill.files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(skill.texts.get(path, "").encode() if path in skill.scripts else data)


def _bubblewrap(scratch: Path, limits: Limits) -> list[str]:
    return [
        str(shutil.which("bwrap")),
        *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--proc", "/proc", "--dev", "/dev", "--size", str(limits.file_size), "--tmpfs", "/tmp"),
        *(word for path in _SYSTEM for word in ("--ro-bind-try", path, path)),
        *("--bind", str(scratch), HOME, "--chdir", HOME),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--"),
    ]
