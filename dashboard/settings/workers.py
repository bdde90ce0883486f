"""Celery and the channel layer. Both stay within the process unless REDIS_URL is set."""

from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from django.core.exceptions import ImproperlyConfigured

from dashboard.settings.variables import positive, url


def _with_certificate_checks(address: str) -> str:
    """Celery checks no certificate unless the address says so. All our clients read these same options."""
    if not address.startswith("rediss://"):
        return address
    server, _, query = address.partition("?")
    options = dict(parse_qsl(query))
    # Celery's documentation spells it CERT_REQUIRED, which redis-py refuses.
    checks = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if checks not in ("required", "optional", "none"):
        raise ImproperlyConfigured("ssl_cert_reqs in REDIS_URL must be required, optional or none.")
    options["ssl_cert_reqs"] = checks
    options.setdefault("ssl_check_hostname", "false" if checks == "none" else "true")
    if (authority := options.get("ssl_ca_certs")) and not Path(authority).is_file():
        raise ImproperlyConfigured(f"ssl_ca_certs in REDIS_URL names {authority}, which is not a file.")
    return f"{server}?{urlencode(options)}"


REDIS_URL = _with_certificate_checks(url("REDIS_URL", "redis", "rediss"))

CHANNEL_LAYERS = {
    "default": (
        # The core Redis layer closes idle sockets and drops messages under load; pub/sub does neither.
        {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
        if REDIS_URL
        else {
            "BACKEND": "channels.layers.InMemoryChannelLayer",
            "CONFIG": {"capacity": 10_000, "group_expiry": 10**9},
        }
    )
}

# How many sessions one worker runs at once. Each holds an idle thread, and all share one event loop.
WORKER_CAPACITY = positive("RETINUE_WORKER_CAPACITY", 200)
# Seconds between a worker's searches for sessions that were handed over, or whose wake-up was lost.
# In a cluster it bounds the hand-over after SIGTERM. Alone, a process has nobody to hand over to.
SWEEP_INTERVAL = positive("RETINUE_SWEEP_INTERVAL", 0.5 if REDIS_URL else 1.0)

CELERY_BROKER_URL = REDIS_URL or "memory://localhost"
CELERY_BROKER_TRANSPORT = None if REDIS_URL else "dashboard.broker:Transport"
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_timeout": 5, "socket_connect_timeout": 2, "max_retries": 0}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_DEFAULT_QUEUE = "retinue"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
# No limit. A wake-up reserves nothing, since the lease decides who runs a session.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
