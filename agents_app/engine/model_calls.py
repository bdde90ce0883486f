"""What all logged model calls share, whatever their purpose: attempts, back-off and stored prompts."""

from hashlib import sha256

from agents_app.engine.log.events import ModelFailed
from agents_app.engine.log.state import State

MAX_ATTEMPTS = 3  # at one call to one model
FIRST_BACKOFF = 1.0
MAX_BACKOFF = 300.0


def backoff(failure: ModelFailed, attempt: int) -> float:
    if failure.kind == "rate_limited":
        return 0  # The worker times this wait, because all sessions of the connection share it.
    return min(max(failure.retry_after or 0, FIRST_BACKOFF * 2.0 ** (attempt - 2)), MAX_BACKOFF)


def text_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:20]


def new_texts(state: State, *texts: str) -> dict[str, str]:
    """Those of a call's texts that the log does not hold yet, by hash."""
    return {key: text for text in texts if (key := text_hash(text)) not in state.texts}
