"""Keeping restored sessions from going on by themselves.

The installation ran on after the backup was made, so whatever a session was about to do may have been done.
"""

from agents_app.models import Session
from agents_app.runtime.sessions import cache, commands
from agents_app.runtime.sessions.pruning import UNDER_WAY
from agents_app.runtime.sessions.store import Unreadable

REASON = (
    "This session was restored from a backup made before this turn had ended, and the turn may have run "
    "tools since. Check what was done, then press Retry or send a new message."
)


def hold() -> int:
    """Fail every turn that would run without a person's word, queued ones too. Returns how many sessions."""
    held = 0
    for session_id in list(Session.objects.filter(UNDER_WAY).values_list("pk", flat=True)):
        cache.forget(session_id)
        try:
            with cache.borrow(session_id) as log:
                # Answering a waiting session would also set off the messages that are queued behind it.
                if log.state.status != "running" and not log.state.queue:
                    continue
            commands.abort(session_id, REASON)
        except Unreadable as error:
            # Not set aside, or a later release would take it up unasked.
            commands.show_as_failed(Session.objects.filter(pk=session_id), str(error), is_set_aside=False)
        held += 1
    return held
