"""How the server's log is written. Settings name these, so nothing here may need Django to be set up."""

import json
import logging
import re
from datetime import UTC, datetime

from django.db import InterfaceError, OperationalError

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class PlainFormatter(logging.Formatter):
    """A line for each record, whatever its message quotes. Only a traceback adds more."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        message = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], record.message.rstrip())
        return f"{_time(record)} {record.levelname} {record.name}: {message}"


class JsonFormatter(logging.Formatter):
    """An object on each line, with whatever the record was given as `extra={"facts": …}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _time(record), "level": record.levelname, "logger": record.name}
        line |= {"message": record.getMessage(), **getattr(record, "facts", {})}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class RequestFilter(logging.Filter):
    """Gives a failed request the reference that its page shows, or in an outage one line and no traceback."""

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, OperationalError | InterfaceError):
            record.msg, record.args, record.exc_info = f"{record.getMessage()}: {error}", (), None
        elif reference := getattr(getattr(record, "request", None), "META", {}).get("retinue.reference"):
            record.msg, record.args = f"{record.getMessage()} (reference {reference})", ()
        return True


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
