"""Standard input, read without blocking, so that a command can watch for other things meanwhile."""

import io
import queue
import sys
import threading


class Keyboard:
    """It reads no further than it is asked to, which leaves the rest of a shell script's input alone."""

    def __init__(self) -> None:
        self.is_terminal = sys.stdin is not None and sys.stdin.isatty()
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._is_reading = False

    def line(self, seconds: float) -> str | None:
        """The next line, or None if none comes in that time. Raises EOFError."""
        if not self._is_reading:
            self._is_reading = True
            threading.Thread(target=self._read, name="keyboard", daemon=True).start()
        try:
            line = self._lines.get(timeout=seconds)
        except queue.Empty:
            return None
        self._is_reading = False
        if not line:
            raise EOFError
        return line.decode(sys.stdin.encoding, "replace").lstrip("\ufeff").strip()

    def _read(self) -> None:
        # Not sys.stdin: Python aborts at exit if a thread still holds the lock of its buffer.
        try:
            self._lines.put(io.FileIO(0, closefd=False).readline())
        except OSError:
            self._lines.put(b"")
