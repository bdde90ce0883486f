"""Traces, and the server's log."""

from dashboard.settings.variables import choice, given

# The exporter reads these and the other OTEL_ variables by itself.
SENDS_TRACES = any(given(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT"))
TRACES_HAVE_CONTENT = choice("RETINUE_TRACE_CONTENT", "FALSE", "TRUE") == "TRUE"

_log_level = choice("RETINUE_LOG_LEVEL", "INFO", "DEBUG", "WARNING", "ERROR")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"PLAIN": {"()": "dashboard.logs.Plain"}, "JSON": {"()": "dashboard.logs.Json"}},
    "filters": {"requests": {"()": "dashboard.logs.Requests"}},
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
    },
}
