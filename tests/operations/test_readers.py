"""Whatever becomes of a good file, its reader takes it or refuses it in words. Nothing else is raised."""

import io
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_app.adapters.files import teams
from agents_app.adapters.files.issues import Refused
from agents_app.adapters.files.recordings import read_recording
from agents_app.adapters.scripted import EXAMPLES
from agents_app.adapters.skills import sources as skill_sources
from agents_app.adapters.skills import trees
from agents_app.engine.replay.recordings import InvalidRecording

ADK = {
    "desk/root_agent.yaml": b"name: desk\ninstruction: Help.\nsub_agents:\n  - config_path: b.yaml\n",
    "desk/b.yaml": b"name: b\ndescription: B.\ninstruction: Help.\ntools:\n  - name: exit_loop\n",
}
SKILL = {
    "tax/SKILL.md": b"---\nname: tax\ndescription: Use it for tax.\nmetadata: {a: b}\n---\nSee assets/t.md",
    "tax/rules.yaml": b"phases:\n  - {name: a, collect: {type: object}}\noutput:\n  template: assets/t.md\n",
    "tax/assets/t.md": b"# Total\n",
}
SYNTAX = [
    *(bytes([byte]) for byte in b"\n\t :-[]{},\"'#|>!%?\\\x00\xff9"),
    b"&a ",
    b"*a",
    b"<<: ",
    b"null",
    b"\\ud800",
    b"1e999",
]


@st.composite
def damaged(draw, data):
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.randoms(use_true_random=True)).randrange(len(data) + 1)
        data = data[:place] + draw(st.sampled_from([b"", *SYNTAX])) + data[place + draw(st.integers(0, 12)) :]
    return data


def overwritten(data):
    """Nothing moves, so a zip's directory is still found."""
    changes = st.dictionaries(st.sampled_from(range(len(data))), st.integers(0, 255), min_size=1, max_size=3)
    return changes.map(lambda new: bytes(new.get(place, byte) for place, byte in enumerate(data)))


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def damaged_zips(files):
    inside = st.sampled_from(list(files)).flatmap(
        lambda name: damaged(files[name]).map(lambda data: {name: data})
    )
    return inside.map(lambda changed: zipped(files | changed)) | overwritten(zipped(files))


def read_team(data):
    return teams.from_upload("team", data)


def read_skills(data):
    return trees.find_skills(skill_sources.from_upload("skills.zip", data)).skills


TEAM = (EXAMPLES / "weather-desk/team.yaml").read_bytes()
RECORDING = (EXAMPLES / "weather-desk/recording.json").read_bytes()


@pytest.mark.parametrize(
    ("read", "good", "bad"),
    [
        (read_team, TEAM, damaged(TEAM)),
        (read_team, zipped(ADK), damaged_zips(ADK)),
        (read_skills, zipped(SKILL), damaged_zips(SKILL)),
        (read_recording, RECORDING, damaged(RECORDING)),
    ],
    ids=["team", "ADK zip", "skill zip", "recording"],
)
def test_a_damaged_file_is_read_or_refused(read, good, bad):
    @settings(max_examples=80)
    @given(bad)
    def feed(data):
        with suppress(Refused, InvalidRecording):
            read(data)

    assert read(good)
    feed()
