"""Handlers for the events of frames, model calls and tool calls."""

from datetime import datetime
from typing import Any

from agents_app.engine.effects import Usage
from agents_app.engine.files import sharing
from agents_app.engine.files.references import File
from agents_app.engine.log import delegation, events
from agents_app.engine.log.content import (
    Branches,
    Call,
    Round,
    Share,
    StepResult,
    Summary,
    Window,
    cut,
    with_labels,
)
from agents_app.engine.log.delegation import output_text
from agents_app.engine.log.fold import remote
from agents_app.engine.log.fold.base import (
    abandon_work,
    add_files,
    add_passages,
    close,
    finish_call,
    handle,
    open_pending,
    share_result,
    subtree,
    tell_user,
)
from agents_app.engine.log.state import (
    ANSWER,
    MAX_RECENT_TEXTS,
    Closing,
    Frame,
    InFlight,
    Pending,
    Runs,
    Scope,
    State,
)
from agents_app.engine.team.placeholders import ITEM
from agents_app.engine.team.spec import READ_FILE, SEARCH_SKILL


@handle.register
def frame_started(event: events.FrameStarted, state: State, time: datetime) -> None:
    parent = None if event.parent is None else state.frames[event.parent]
    context = delegation.build_context(state, event)
    handed = _handed(state, event, parent)
    branches: Branches
    if event.mode != "chat":
        thread, branches = delegation.own_thread(state, event, context, handed), {}
    elif parent is None:
        thread, branches = state.conversation, {}
    else:
        thread, branches = parent.thread, _branches_under(parent, event.agent)
    scope = parent.scope if parent else state.turn.scope
    frame = Frame(
        id=event.frame,
        agent=event.agent,
        kind=event.kind,
        via=event.via,
        mode=event.mode,
        parent=parent,
        call=parent.find_call(event.call) if parent and event.call else None,
        input=_input(state, event, parent),
        request=event.input,
        options=event.options or events.DelegationOptions(),
        context=context,
        handed=handed,
        thread=thread,
        branches=branches,
        started=time,
        scope=scope if event.item is None else Scope(scope, {ITEM: event.input}),
        running_before=state.running_seconds,
        item=event.item,
    )
    state.runs.setdefault(frame.agent, Runs(state.seq)).count += 1
    state.frames[frame.id] = state.open_frames[frame.id] = frame
    if parent is None:
        state.turn.root = frame
        return
    parent.children.append(frame)
    state.first_delegation = state.first_delegation or state.seq
    if frame.call:
        frame.call.busy, frame.call.started_with, frame.call.ran_at = True, event.input, state.seq
        frame.call.review = ("delegation_complete", frame.agent) if frame.options.reviewed else None
        frame.call.delegate = frame.agent
        scope.delegations[parent.agent] += 1
        parent.validation_failures.pop(frame.call.name, None)
    if frame.via == "transfer":
        scope.transfers += 1
    if event.becomes_holder:
        state.holder = frame.agent


@handle.register
def frame_ended(event: events.FrameEnded, state: State, time: datetime) -> None:
    frame = state.open_frames.pop(event.frame)
    frame.ending, frame.ended, frame.output, frame.error = event.ending, time, event.output, event.error
    frame.error_code = event.error_code
    delegation.remember(state, frame)
    remote.end_job(state, frame)
    if frame.ending == "done":
        frame.scope.completed.add(frame.agent)
        state.runs[frame.agent].seconds.append(state.running_seconds - frame.running_before)
    if event.output_key and event.is_local:
        frame.scope.values[event.output_key] = event.output
    frame.has_own_output, frame.is_exhausted = event.is_own_output, event.is_exhausted
    files = tuple(sharing.written_by(frame).values()) if frame.ending == "done" else ()
    if event.is_own_output and frame.mode == "chat":
        output = with_labels(cut(output_text(frame)), files)
        frame.thread.items.append(StepResult(state.seq, frame.agent, frame.branches, output))
    if files:
        _pass_on_files(frame, files)
    if (parent := frame.parent) is None:
        return
    if frame.call:
        finish_call(parent, frame.call, event.output, event.error)
    elif frame.via == "step" and frame.item is None and (text := _step_result_text(frame, files)):
        parent.thread.items.append(
            StepResult(state.seq, frame.agent, _branches_under(parent, frame.agent), text)
        )


@handle.register
def items_listed(event: events.ItemsListed, state: State, time: datetime) -> None:
    state.frames[event.frame].items = event.items


@handle.register
def loop_exited(event: events.LoopExited, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    inside = subtree(state, state.frames[event.loop])
    close(state, inside, Closing("interrupted", f"{frame.agent} ended the loop."), event)
    for caller in set(frame.lineage()).intersection(inside):
        caller.closing = Closing("done")


@handle.register
def result_shown(event: events.ResultShown, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.shown = True
    truncated = bool(frame.round and frame.round.reply.truncated)
    tell_user(state, frame, output_text(frame), truncated)


@handle.register
def question_asked(event: events.QuestionAsked, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    assert frame.round
    if event.text:
        tell_user(state, frame, event.text)
        frame.validation_failures.pop(ANSWER, None)  # Those replies were questions, and not bad answers.
    open_pending(
        state, Pending(f"q{state.seq}", "question", frame, text=event.text or frame.round.reply.text)
    )


@handle.register
def approval_requested(event: events.ApprovalRequested, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    call = frame.find_call(event.call) if event.call else None
    pending = Pending(
        f"a{state.seq}", event.kind, frame, call, event.text, event.arguments, event.parameters, event.gate
    )
    open_pending(state, pending)
    if call:
        call.bound = {name: (event.arguments or {})[name] for name in event.bound}
    if call and event.kind == "repeat":
        call.is_repeat, call.decision = True, None


@handle.register
def budget_reached(event: events.BudgetReached, state: State, time: datetime) -> None:
    text = f"This session has cost ${event.spent:.4g}. Go on, for up to ${event.limit:g} more?"
    open_pending(state, Pending(f"a{state.seq}", "budget", state.frames[event.frame], text=text))


@handle.register
def model_called(event: events.ModelCalled, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.busy = True
    if event.purpose == "reply":
        frame.round = None
        if event.history_version > 1:
            frame.thread.latest_windows[frame.agent] = frame.window_for(event.model)
        if frame.summary_failures:  # The agent goes on without its summary.
            frame.thread.failed_compactions.setdefault(frame.agent, []).append(len(frame.thread.items))
            frame.summary_failures = []
    _add_texts(state, frame, event)
    state.redacted.update((frame.agent, seq) for seq in event.redacted)
    state.in_flight[state.seq] = InFlight(frame, event, len(frame.thread.items), time)
    state.in_flight[state.seq].withheld_pictures = frozenset(state.withheld_pictures.get(event.model, ()))
    state.turn.item_model_calls += frame.scope.is_item
    _count_model_call(state, frame, event, 1)


@handle.register
def model_replied(event: events.ModelReplied, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    request, work = _end_model_call(state, frame, event.usage, time)
    if request.piece:
        _add_summary(state, work, request.piece, event.text)
        return
    if window := frame.trial_windows.get(request.model):
        frame.thread.windows[frame.agent, request.model] = window
    frame.failures, frame.trial_windows, frame.tried_summaries = [], {}, set()
    frame.hook_results.clear()
    frame.steps += 1
    _open_round(state, frame, event, request)
    if event.spoken:
        tell_user(state, frame, event.text, event.truncated)
    if event.validation_error:
        frame.validation_failures.setdefault(ANSWER, set()).add(state.seq)
    elif not event.calls and frame.mode != "task":
        frame.thread.end_jobs(frame.agent)


@handle.register
def model_failed(event: events.ModelFailed, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    request, _ = _end_model_call(state, frame, event.usage, time)
    state.usage.cut_calls += event.is_cut
    (frame.summary_failures if request.piece else frame.failures).append((request.model, event))
    if request.piece and event.kind == "too_long":
        state.refused_summaries[request.model] = request.piece.size
    # The provider refused these calls, so they count against no limit.
    if event.kind in ("rate_limited", "no_pictures", "bad_picture"):
        _count_model_call(state, frame, request, -1)


@handle.register
def history_trimmed(event: events.HistoryTrimmed, state: State, time: datetime) -> None:
    summary = state.summaries[event.summary] if event.summary else None
    window = Window(event.start, dict(event.cuts), event.context_size, summary, event.pinned)
    _try_window(state.frames[event.frame], event.model, window)


@handle.register
def history_compacted(event: events.HistoryCompacted, state: State, time: datetime) -> None:
    frame, summary = state.frames[event.frame], state.summaries[event.summary]
    frame.tried_summaries.add((event.model, event.summary))
    _try_window(frame, event.model, Window(summary.end, {}, event.context_size, summary, event.pinned))


@handle.register
def pictures_withheld(event: events.PicturesWithheld, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    state.withheld_pictures.setdefault(event.model, {}).update(dict.fromkeys(event.hashes, event))
    frame.failures = [each for each in frame.failures if (each[0], each[1].kind) != (event.model, event.kind)]


@handle.register
def call_prepared(event: events.CallPrepared, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    earlier = frame.thread.items[-1]
    _open_round(state, frame, events.ModelReplied(frame=frame.id, calls=(event.call,)))
    # Retry prepares the call again. If its first run may have happened, the user must be asked again too.
    frame.calls[0].lost = isinstance(earlier, Round) and any(call.lost for call in earlier.calls)


@handle.register
def tool_started(event: events.ToolStarted, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    call = frame.find_call(event.call)
    call.busy, call.lost, call.started_with, call.ran_at = True, False, event.arguments, state.seq
    call.bound = {name: event.arguments[name] for name in event.bound}
    call.review = ("after_tool", event.tool) if event.reviewed else None
    state.in_flight[state.seq] = InFlight(frame, event, started=time)


@handle.register
def call_finished(event: events.CallFinished, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    call, tool = frame.find_call(event.call), None
    for seq, work in list(state.in_flight.items()):
        if isinstance(work.event, events.ToolStarted) and work.event.call == call.id:
            del state.in_flight[seq]
            call.reported_at, tool = state.seq, work.event.tool
            state.usage_by_agent[frame.agent].tool_seconds += work.seconds_until(time)
    if event.refused_by == "policy":
        frame.scope.refused.add(frame.agent)
    for scope in {each.scope for each in frame.lineage()} if event.changes else ():
        # An item's own value under the same key would otherwise hide the write.
        scope.values.update({key: event.changes[key] for key in event.changes.keys() & scope.values.keys()})
    if event.is_invalid and frame.round:
        frame.validation_failures.setdefault(call.name, set()).add(frame.round.seq)
    if event.skill and frame.round:
        frame.thread.advance_job(frame.agent, event.skill, frame.round.seq)
        frame.validation_failures.pop(call.name, None)
    if event.error is None:
        call.ran_at = call.ran_at or state.seq
    call.skill, call.question, call.files = event.skill, event.question, event.files
    if event.files:  # `read_file` shows a picture by returning it, which does not make it the agent's work.
        known = {file.key for file in sharing.files_of(frame).values()} if call.name == READ_FILE else ()
        add_files(state, new := tuple(file for file in event.files if file.key not in known), frame.agent)
        share_result(frame, new, call)
    finish_call(frame, call, event.result, event.error)
    if tool == SEARCH_SKILL and not call.review:
        add_passages(state, call)


@handle.register
def skill_preloaded(event: events.SkillPreloaded, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.thread.advance_job(frame.agent, event.skill, state.seq)


@handle.register
def skill_job_ended(event: events.SkillJobEnded, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    del frame.thread.jobs[frame.agent, event.skill]


@handle.register
def worker_lost(event: events.WorkerLost, state: State, time: datetime) -> None:
    abandon_work(state, set(state.open_frames.values()))


def _input(state: State, event: events.FrameStarted, parent: Frame | None) -> Any:
    if event.via not in ("call", "step"):
        return parent.input if parent else state.turn.prompt.text
    if event.options and event.options.append and isinstance(event.input, str):
        return f"{event.input}\n\n{event.options.append}"  # A workflow passes this to its first step.
    return event.input


def _handed(state: State, event: events.FrameStarted, parent: Frame | None) -> tuple[File, ...]:
    if event.via not in ("call", "step") or parent is None:
        return parent.handed if parent else state.turn.prompt.files
    if event.handed_hashes:
        versions = {file.key: file for share in sharing.shares_of(parent) for file in share.files}
        return tuple(versions[key] for key in zip(event.handed, event.handed_hashes, strict=True))
    files = sharing.files_of(parent) if event.handed else {}
    return tuple(files[name] for name in event.handed if name in files)


def _pass_on_files(frame: Frame, files: tuple[File, ...]) -> None:
    """Give the files that a frame has written to the one above it, together with its output."""
    if frame.kind == "for_each":  # Only now, because items must not see each other's.
        frame.thread.shares.append(Share(files, frame.id, frame.branches))
    if (parent := frame.parent) is None:
        return
    if frame.call:
        frame.call.files = files
        share_result(parent, files, frame.call)
        return
    parent.written.append(share := Share(files, parent.id, _branches_under(parent, frame.agent)))
    if frame.mode != "chat" and frame.item is None:
        parent.thread.shares.append(share)


def _branches_under(parent: Frame, agent: str) -> dict[str, str]:
    return {**parent.branches, parent.agent: agent} if parent.kind == "parallel" else parent.branches


def _step_result_text(frame: Frame, files: tuple[File, ...]) -> str | None:
    if frame.ending == "declined" and not any(child.ending == "declined" for child in frame.children):
        return f"(did not finish) {frame.error}"
    if frame.ending == "done" and frame.mode != "chat" and frame.output is not None:
        return with_labels(cut(output_text(frame)), files)
    return None


def _add_texts(state: State, frame: Frame, event: events.ModelCalled) -> None:
    state.texts.update(event.texts)
    for kind, key in (("system", event.system), ("tools", event.tools)):
        recent = state.recent_texts.setdefault(f"{frame.agent} {event.purpose} {kind}", [])
        if recent[-1:] != [key]:
            recent[:] = [*(each for each in recent if each != key), key][-MAX_RECENT_TEXTS:]


def _open_round(
    state: State, frame: Frame, reply: events.ModelReplied, request: events.ModelCalled | None = None
) -> None:
    calls = [Call(logged) for logged in reply.calls]
    frame.round = Round(state.seq, frame.id, frame.agent, frame.branches, reply, calls, reply.held, request)
    frame.thread.items.append(frame.round)
    state.call_count += len(reply.calls)
    state.provider_ids.update(call.provider_id for call in reply.calls)


def _try_window(frame: Frame, for_model: str | None, window: Window) -> None:
    frame.thread.latest_windows[frame.agent] = window
    if for_model is not None:
        frame.trial_windows[for_model] = window
    frame.failures = [
        (model, failure)
        for model, failure in frame.failures
        if not (failure.kind == "too_long" and for_model in (None, model))
    ]


def _add_summary(state: State, work: InFlight, piece: events.SummaryPiece, text: str) -> None:
    frame, thread = work.frame, work.frame.thread
    summary = Summary(state.seq, frame.id, text, piece.previous, piece.end, piece.offset)
    state.summaries[summary.seq], frame.summary_failures = summary, []
    thread.failed_compactions.pop(frame.agent, None)
    blocked = map(thread.position_of, work.blocked_since)
    if not any(position is not None and summary.draws_on(position) for position in blocked):
        thread.summaries[frame.agent] = summary


def _count_model_call(state: State, frame: Frame, call: events.ModelCalled, change: int) -> None:
    frame.scope.count(call, change)
    for totals in (state.usage, frame.usage, state.usage_by_agent[frame.agent]):
        totals.model_calls = max(0, totals.model_calls + change)


def _end_model_call(
    state: State, frame: Frame, usage: Usage | None, time: datetime
) -> tuple[events.ModelCalled, InFlight]:
    seq, work = next((seq, work) for seq, work in state.in_flight.items() if work.frame is frame)
    assert isinstance(work.event, events.ModelCalled)
    del state.in_flight[seq]
    frame.busy = False
    state.usage_by_agent[frame.agent].model_seconds += work.seconds_until(time)
    if usage:
        for totals in (state.usage, frame.usage, state.usage_by_agent[frame.agent]):
            totals.add(usage)
    return work.event, work
