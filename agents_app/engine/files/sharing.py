"""Which files an agent has, what a file that it writes is called, and which files the user is given.

An agent has the files of its thread: those that came with a message or a request in it, and those that its
calls and steps brought. So files reach exactly as far as the text beside them.
"""

from collections.abc import Iterable, Iterator

from agents_app.engine.files import references
from agents_app.engine.files.references import File
from agents_app.engine.log.content import Share
from agents_app.engine.log.partial import present
from agents_app.engine.log.state import FileVersion, Frame, State
from agents_app.engine.team.spec import AgentSpec

Files = dict[str, File]  # by name


def shares_of(frame: Frame, agent: AgentSpec | None = None) -> Iterator[Share]:
    """Without `agent`, this includes the conversation's even if the agent is set to see only its input."""
    sees_only_input = agent and agent.include_contents == "none" and frame.mode == "chat"
    handed = {file.key for file in frame.handed}
    for share in frame.thread.shares:
        if share.is_withdrawn or frame.is_apart_from(share.branches):
            continue
        if not sees_only_input or share.frame == frame.id:
            yield share
        elif files := tuple(file for file in share.files if file.key in handed):
            yield share._replace(files=files)


def files_of(frame: Frame, agent: AgentSpec | None = None) -> Files:
    return _latest(shares_of(frame, agent))


def written_by(frame: Frame) -> Files:
    """The files that a frame's tools, delegates and steps have brought. They go back with its result."""
    return _latest(share for share in frame.written if not share.is_withdrawn)


def named(state: State, frame: Frame, agent: AgentSpec, files: Iterable[File]) -> tuple[File, ...]:
    """The files of a result, under the names that they get in the session.

    Writing a name again replaces that file only for an agent that has it, so no file is lost unseen.
    """
    own = files_of(frame, agent)

    def is_free(file: File) -> bool:
        if file.name not in state.files or state.files[file.name][-1].file.hash == file.hash:
            return True
        return file.name in own and (file.origin == "written" or own[file.name].hash == file.hash)

    return references.with_own_names(files, is_free)


def to_deliver(state: State, frame: Frame, text: str) -> tuple[File, ...]:
    """The files that go to the user with this message from an agent.

    A file that was only fetched, like the rest of a tool's result, stays inside unless the message names it.
    """
    if not state.files:
        return ()
    made = (share for share in (*shares_of(frame), *frame.written) if not share.prompt)
    return tuple(
        file
        for file in _latest(share for share in made if not share.is_withdrawn).values()
        if not file.is_withheld
        and (file.origin == "written" or references.is_named_in(text, file))
        and state.delivered.get(file.name) != file.hash
    )


def in_messages(state: State) -> Iterator[tuple[int, File]]:
    """The files of the user's messages, each after its message's seq. A checkpoint keeps such messages."""
    messages = (message for _, message in present(state.transcript) if not message.is_internal)
    return ((message.seq, file) for message in messages for file in message.files)


def versions(state: State, *, only_told: bool = False) -> Iterator[FileVersion]:
    """Every version of every file, each name's in order. `only_told` keeps those in the user's messages."""
    told = {file.key for _, file in in_messages(state)} if only_told else None
    for each in state.files.values():
        yield from (version for version in each if told is None or version.file.key in told)


def latest(state: State, *, only_told: bool = False) -> dict[str, FileVersion]:
    """The session's files by name, as `versions` chooses them."""
    return {version.file.name: version for version in versions(state, only_told=only_told)}


def _latest(shares: Iterable[Share]) -> Files:
    return {file.name: file for share in shares for file in share.files}
