import os
import pty

from dashboard.management.conversation import Keyboard


def test_a_half_typed_line_does_not_reach_the_next_prompt(monkeypatch):
    user, terminal = pty.openpty()
    with os.fdopen(user, "r+b", buffering=0) as keys, os.fdopen(terminal) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        keys.write(b"Econ")
        keys.read(1)  # The echo shows that the terminal has the text.
        Keyboard().discard_unfinished_line()
        keys.write(b"y\n")
        assert os.read(terminal, 100) == b"y\n"
