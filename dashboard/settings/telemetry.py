"""Traces, and the server's log."""

import os

from agents_app.adapters.environment import getenv
from dashboard.settings.variables import choice, url

# The exporter reads these and the other OTEL_ variables by itself.
TRACES_URL = ""
# OpenTelemetry's own switches, which only its automatic set-up would look at.
if getenv("OTEL_SDK_DISABLED").lower() != "true" and getenv("OTEL_TRACES_EXPORTER").lower() != "none":
    TRACES_URL = url("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http", "https")
    if not TRACES_URL and (_base := url("OTEL_EXPORTER_OTLP_ENDPOINT", "http", "https")):
        TRACES_URL = f"{_base.removesuffix('/')}/v1/traces"
TRACES_HAVE_CONTENT = choice("RETINUE_TRACE_CONTENT", "FALSE", "TRUE") == "TRUE"

_log_level = choice("RETINUE_LOG_LEVEL", "INFO", "DEBUG", "WARNING", "ERROR")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "PLAIN": {"()": "dashboard.logs.PlainFormatter"},
        "JSON": {"()": "dashboard.logs.JsonFormatter"},
    },
    "filters": {"requests": {"()": "dashboard.logs.RequestFilter"}},
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": choice("RETINUE_LOG_FORMAT", "PLAIN", "JSON"),
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "agents_app": {"level": _log_level},
        "dashboard": {"level": _log_level},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR", "filters": ["requests"]},
        # In an outage these report every attempt to reconnect. The runtime says what it means.
        "psycopg.pool": {"level": "ERROR"},
        "channels_redis": {"level": "CRITICAL"},
        # The MCP SDK, under both its names, logs what a server sent, and that may echo a secret.
        "mcp": {"level": "CRITICAL"},
        "client": {"level": "CRITICAL"},
        # The A2A SDK logs a traceback for each bad request, with the request in it.
        "a2a": {"level": "CRITICAL"},
    },
}

# The A2A SDK's own tracing holds each error in a reference cycle, and with it the files of a refused message.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
