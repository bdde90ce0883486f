"""The errors that tools raise, and how other exceptions are described."""

MAX_RESPONSE_BYTES = 10_000_000


class ToolError(Exception):
    """An expected failure of a tool. The message goes to the model and the user."""


class TooLarge(ToolError):
    def __init__(self) -> None:
        super().__init__(f"The response is larger than the limit of {MAX_RESPONSE_BYTES // 1_000_000} MB.")


def unwrap_group(error: BaseException) -> BaseException:
    """The first exception inside the groups that task groups wrap it in."""
    return unwrap_group(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def describe(error: BaseException) -> str:
    """Describe an exception from third-party code, like the last line of its traceback."""
    error = unwrap_group(error)
    if isinstance(error, SystemExit):
        return f"It called sys.exit({error.code!r})."
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
