import io

import pytest
from django.core.management import CommandError, call_command

from agents_app.runtime.sessions import commands
from tests.runtime.conftest import model, new_worker, session, version, woken, worker  # noqa: F401  (fixtures)


@pytest.fixture
def command(transactional_db, monkeypatch, settings, tmp_path):
    """Runs a command in this process, on a data folder of its own. Returns what it printed, its error too."""
    monkeypatch.setattr(commands, "wake_worker", lambda session_id: None)
    settings.DATA_DIR = tmp_path / "data"
    settings.DATA_DIR.mkdir()

    def run(*arguments, fails=False):
        printed, has_failed = io.StringIO(), False
        try:
            call_command(*map(str, arguments), stdout=printed)
        except CommandError as error:
            printed.write(str(error))
            has_failed = True
        assert has_failed == fails, printed.getvalue()
        return printed.getvalue()

    return run
