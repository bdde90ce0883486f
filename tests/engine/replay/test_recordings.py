import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_app.adapters.files.recordings import is_recording_file, read_recording, write_recording
from agents_app.engine.replay.recordings import InvalidRecording, Recording
from agents_app.engine.replay.verify import verify
from tests.support.simulation import Simulation
from tests.support.teams import agent, say, team, tool, use

RUN = Simulation(
    team(agent("clerk", tools=["pay"]), tools=[tool("pay", require_confirmation=True)]),
    {"clerk": [use("pay"), say("已付。\u2028")]},
)
RUN.say("Pay").decide(True)
RECORDING = Recording("支付", RUN.spec, RUN.log)
TEXT = b"".join(write_recording(RECORDING)).decode()


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        f"\n  {TEXT}  \n".encode("utf-16-le"),
        json.dumps(json.loads(TEXT), indent=2, sort_keys=True).encode(),
        f"```json\n{TEXT}```\n".encode(),
    ],
    ids=["plain", "bom", "utf-16 and crlf", "spaces", "reformatted", "fenced"],
)
def test_a_recording_reads_the_same_however_it_was_saved(data, tmp_path):
    (path := tmp_path / "session.json").write_bytes(data)
    assert is_recording_file(path)
    recording = read_recording(path)
    assert (recording.title, recording.entries) == (RECORDING.title, RECORDING.entries)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.update(recording=2), "Upgrade Retinue"),
        (lambda d: d.pop("recording"), "not a recording"),
        (lambda d: d.update(events=[]), "does not begin with session_started"),
        (lambda d: d["team"].update(root="nobody"), "team is not valid"),
        (lambda d: d["events"].pop(2), "Event 3 .* missing or out of order"),
        (lambda d: d["events"][1].update(type="sung"), "“sung” is unknown"),
        (lambda d: d["events"][1].pop("text"), "Event 2 .* text: Field required"),
        (lambda d: d["events"][4].update(frame=9), "Event 5 .* cannot follow"),
        (lambda d: d["events"][3].update(agent="ghost"), "“ghost”, who is not in"),
    ],
)
def test_a_damaged_recording_is_refused_with_the_cause(damage, message):
    document = json.loads(TEXT)
    damage(document)
    with pytest.raises(InvalidRecording, match=message):
        read_recording(json.dumps(document).encode())


def test_a_file_cut_short_is_refused_with_its_line():
    with pytest.raises(InvalidRecording, match="not valid JSON, at line 7"):
        read_recording("\n".join(TEXT.split("\n")[:7]).encode()[:-9])


@settings(max_examples=300)
@given(st.data(), st.sampled_from([None, 0, 1, -1, 10**30, "", "clerk", "c00000001", "x", [], {}, True]))
def test_no_change_to_one_field_gets_past_the_reader_to_crash_a_later_step(data, value):
    document = json.loads(TEXT)
    event = data.draw(st.sampled_from(document["events"]))
    event[data.draw(st.sampled_from(sorted(event)))] = value
    with suppress(InvalidRecording):
        recording = read_recording(json.dumps(document).encode())
        assert len(recording.entries) == len(RUN.log)
        verify(recording, RUN.team)
