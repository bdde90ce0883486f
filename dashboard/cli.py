"""The `retinue` command. Its subcommands are Django management commands."""

import io
import os
import signal
import sys
from importlib import import_module
from importlib.metadata import version

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):  # Django would give its own.
        sys.stdout.write(f"{version('retinue')}\n")
        return
    if sys.getfilesystemencoding() == "ascii":
        # Under an ASCII locale, arguments, variables and file names hold only ASCII until Python restarts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        # A pipe or a file would otherwise get the locale's encoding, and an export could not be read back.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        # Django would ignore bad settings, and then report the subcommand as unknown.
        import_module(os.environ["DJANGO_SETTINGS_MODULE"])
        execute_from_command_line(sys.argv)
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except BrokenPipeError:  # as with `| head`
        # Otherwise the flush at exit would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
