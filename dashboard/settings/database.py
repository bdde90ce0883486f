"""SQLite, unless DATABASE_URL names a PostgreSQL."""

from typing import Any

from environ import Env

from dashboard.settings.environment import DATA_DIR
from dashboard.settings.variables import url

DATABASE_URL = url("DATABASE_URL", "postgres", "postgresql")
database: dict[str, Any] = (
    Env.db_url_config(DATABASE_URL)
    if DATABASE_URL
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "retinue.sqlite3"}
)
if database["ENGINE"] == "django.db.backends.sqlite3":
    database["CONN_MAX_AGE"] = None  # A new connection parses the whole schema. See dashboard/handler.py.
    database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
else:
    database["ENGINE"] = "dashboard.postgresql"
    database["OPTIONS"] = {
        "pool": {
            "min_size": 1,
            "max_size": 10,
            "timeout": 5,
            # Left alone it doubles its pauses, and is back only long after the server is.
            "reconnect_timeout": 1,
            "reconnect_failed": lambda pool: pool.check(),
        },
        "connect_timeout": 5,
        # A server that vanishes from the network would otherwise hold the writer for many minutes.
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "tcp_user_timeout": 10_000,
        **database.get("OPTIONS", {}),
    }
DATABASES = {"default": database}

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
