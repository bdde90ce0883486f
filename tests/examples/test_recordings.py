import shutil

import pytest
from django.core.management import CommandError, call_command

from agents_app.adapters.scripted import EXAMPLES

pytestmark = pytest.mark.django_db


def verify(folder):
    call_command("verify", "--strict", "--team", folder / "team.yaml", folder / "recording.json")


@pytest.mark.parametrize("name", sorted(path.parent.name for path in EXAMPLES.glob("*/team.yaml")))
def test_each_example_still_runs_as_it_was_recorded(name):
    assert (EXAMPLES / name / "recording.json").exists(), "Record it with `make recordings`."
    verify(EXAMPLES / name)


def test_an_example_that_lost_its_guard_no_longer_passes(tmp_path):
    file = shutil.copytree(EXAMPLES / "weather-desk", tmp_path / "desk") / "team.yaml"
    file.write_text(file.read_text().replace("sydney", "perth"))
    with pytest.raises(CommandError, match="1 of 1 recording failed"):
        verify(file.parent)
