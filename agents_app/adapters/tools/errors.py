MAX_RESPONSE_BYTES = 10_000_000


class ToolError(Exception):
    """A failure that is no bug of ours. Its message is for the model and the person."""


class TooLarge(ToolError):
    def __init__(self) -> None:
        super().__init__(f"The response is larger than the limit of {MAX_RESPONSE_BYTES // 1_000_000} MB.")


def unwrap_group(error: BaseException) -> BaseException:
    """The exception itself, out of the groups that task groups wrap it in."""
    return unwrap_group(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def describe(error: BaseException) -> str:
    """An exception of someone else's code, as the last line of its traceback would put it."""
    error = unwrap_group(error)
    if isinstance(error, SystemExit):
        return f"It called sys.exit({error.code!r})."
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
