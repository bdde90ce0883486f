"""The stored form of events, their traits, and the reason codes that old logs get as they are read."""

import dataclasses
import json

import pytest
from pydantic import TypeAdapter

from agents_app.engine.log import codec, events
from agents_app.engine.log.fold.base import handle

STORED_BY_0_1_0 = {
    "model_called": "frame model system tools texts warning attempt delay streams redacted",
    "model_replied": (
        "frame text calls spoken miss missed_by guarded held truncated reasoning provider private usage"
    ),
    "model_failed": "frame kind reason retry_after usage",
    "history_trimmed": "frame start dropped",
    "call_prepared": "frame call",
    "tool_started": "frame call tool arguments redacted reviewed",
    "call_finished": "frame call result error changes miss refused_by skill",
    "frame_started": "frame agent kind via mode parent call input becomes_holder terms redacted briefed",
    "frame_ended": "frame ending output error output_key",
    "loop_exited": "frame loop",
    "result_shown": "frame",
    "question_asked": "frame",
    "approval_requested": "frame kind call arguments parameters text gate",
    "message_received": "by text answers rejects",
    "message_delivered": "by text answers rejects message",
    "approval_decided": "frame by pending approved reason arguments",
    "stop_requested": "by",
    "retry_requested": "by",
    "task_cancelled": "frame by",
    "holder_chosen": "by holder",
    "remote_called": "frame text instruction handle resumes streams redacted",
    "remote_progressed": "frame text handle uncancelled",
    "remote_replied": "frame text asks error handle is_open usage spoken miss guarded held",
    "step_blocked": "frame by text spoken prompt",
    "reply_released": "frame text spoken",
    "hook_called": "frame hook point call name arguments",
    "hook_returned": "frame hook point call value error refused",
    "memory_recalled": "delegate exchanges",
    "memory_cleared": "by delegate",
    "session_started": "holder state",
    "state_set": "changes source",
    "turn_started": "message",
    "turn_paused": "",
    "turn_ended": "status error",
    "limit_reached": "reason",
    "turn_aborted": "reason",
    "worker_lost": "",
    "forked": "by origin at edited caused earlier_team",
    "budget_reached": "frame spent limit",
}
CHECKPOINT = "Checkpoint: phase 1 of 2, “draft”. Next comes “send”."
UNSANDBOXED = "This script would run without a sandbox, with the server's files and network, because of X."


def read(type_name, **fields):
    """Decodes an event both ways that a log is read, which must agree."""
    fields = {"frame": 1, **fields}
    event = codec.parse(type_name, json.dumps(fields))
    assert event == codec.decode(type_name, fields)
    return event


@pytest.mark.parametrize("type_name", STORED_BY_0_1_0)
def test_every_stored_field_keeps_its_name(type_name):
    schema = TypeAdapter(events.TYPES[type_name]).json_schema(mode="serialization")
    assert set(STORED_BY_0_1_0[type_name].split()) <= schema["properties"].keys()


def test_a_renamed_field_is_read_and_written_under_its_stored_name():
    event = read("model_replied", miss="too short", missed_by="skill")
    assert (event.validation_error, event.rejected_by) == ("too short", "skill")
    stored = codec.encode(event)
    assert (stored["miss"], stored["missed_by"]) == ("too short", "skill")
    assert "validation_error" not in stored


@pytest.mark.parametrize("event_type", events.TYPES.values(), ids=events.TYPES)
def test_every_event_has_a_fold_handler_and_no_field_that_hides_a_trait(event_type):
    assert event_type in handle.registry
    assert not {field.name for field in dataclasses.fields(event_type)} & set(dir(events.WorkStarted))


def test_each_kind_of_work_has_one_event_that_starts_it_and_some_that_finish_it():
    starts = [each.work_kind for each in events.TYPES.values() if issubclass(each, events.WorkStarted)]
    ends = {each.work_kind for each in events.TYPES.values() if issubclass(each, events.WorkFinished)}
    assert sorted(starts) == sorted(ends)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"result": "Interrupted. Or so it says."}, None),
        ({"error": "It timed out."}, "failed"),
        ({"error": "Interrupted. The person stopped the turn."}, "interrupted"),
        ({"error": "Interrupted. A tool may say this too.", "error_code": "failed"}, "failed"),
    ],
)
def test_an_old_call_gets_its_error_code_and_a_new_one_keeps_it(fields, code):
    assert read("call_finished", call="c1", **fields).error_code == code


def test_an_old_reply_that_was_held_back_gets_the_names_of_the_required_delegates():
    error = "Held back: you must first delegate to a and b-2, who must run before you conclude."
    assert read("model_replied", miss=error, missed_by="policy").missing_delegates == ("a", "b-2")


@pytest.mark.parametrize(
    ("fields", "reasons"),
    [
        ({}, []),
        ({"text": "Over the limit.\n\nAsk first."}, [("guard", "Over the limit.\n\nAsk first.")]),
        ({"text": "Let it through?\n\nThe message.", "gate": "2 x"}, [("guard", "Let it through?")]),
        ({"text": CHECKPOINT}, [("checkpoint", CHECKPOINT)]),
        ({"text": f"{UNSANDBOXED}\n\nSure?"}, [("no_sandbox", UNSANDBOXED), ("guard", "Sure?")]),
        (
            {"text": CHECKPOINT, "reasons": [{"code": "guard", "message": CHECKPOINT}]},
            [("guard", CHECKPOINT)],
        ),
    ],
)
def test_an_old_approval_gets_its_reasons_and_a_new_one_keeps_them(fields, reasons):
    assert [(each.code, each.message) for each in read("approval_requested", **fields).reasons] == reasons
