"""Formatters and a filter for the server's log. The settings name them, so they cannot need Django set up."""

import json
import logging
import re
from datetime import UTC, datetime

from django.db import InterfaceError, OperationalError

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class PlainFormatter(logging.Formatter):
    """Writes one line a record, with control characters escaped. Only a traceback adds more lines."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        message = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], record.message.rstrip())
        return f"{_time(record)} {record.levelname} {record.name}: {message}"


class JsonFormatter(logging.Formatter):
    """Writes one JSON object a line, including any fields given as `extra={"facts": …}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _time(record), "level": record.levelname, "logger": record.name}
        line |= {"message": record.getMessage(), **getattr(record, "facts", {})}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class RequestFilter(logging.Filter):
    """Adds the error page's reference to a failed request's record, and drops tracebacks in an outage."""

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, OperationalError | InterfaceError):
            record.msg, record.args, record.exc_info = f"{record.getMessage()}: {error}", (), None
        elif reference := getattr(getattr(record, "request", None), "META", {}).get("retinue.reference"):
            record.msg, record.args = f"{record.getMessage()} (reference {reference})", ()
        return True


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
