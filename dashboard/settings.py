"""Settings come from the environment, or from `.env` in the working directory."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
import platformdirs

from dashboard import secret_key
from dashboard.variables import choice, hosts, networks, positive, site, url

django_stubs_ext.monkeypatch()

env = environ.Env()
if Path(".env").is_file():
    env.read_env(".env", encoding="utf-8-sig")

PACKAGE_DIR = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent

DATA_DIR = (
    Path(env.str("RETINUE_DATA_DIR", "") or platformdirs.user_data_dir("retinue")).expanduser().resolve()
)
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

SECRET_KEY = env.str("RETINUE_SECRET_KEY", "") or secret_key.read_or_create(DATA_DIR / "secret_key")
DEBUG = env.bool("RETINUE_DEBUG", False)

# The address that people open, and any other names that the server answers to.
SITE_URL = site("RETINUE_URL")
_hosts = [*hosts("RETINUE_HOSTS"), *filter(None, [urlsplit(SITE_URL).hostname])]
ALLOWED_HOSTS = [f"[{host}]" if ":" in host else host for host in ["localhost", "127.0.0.1", "::1", *_hosts]]
CSRF_TRUSTED_ORIGINS = [SITE_URL] if SITE_URL else []
# Others can reach it, so sign-in is required even before an account exists. `serve --host` sets it too.
IS_SHARED = bool(_hosts)
# Those whose X-Forwarded-For and X-Forwarded-Proto are believed.
TRUSTED_PROXIES = networks("RETINUE_PROXIES") or ["127.0.0.1", "::1"]
# With accounts, the private hosts and networks that tools and connections may be pointed at.
PRIVATE_HOSTS = hosts("RETINUE_PRIVATE_HOSTS", or_networks=True)

SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SITE_URL.startswith("https:")
SECURE_SSL_HOST = urlsplit(SITE_URL).netloc or None
SECURE_REDIRECT_EXEMPT = ["^healthz$"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if SECURE_SSL_REDIRECT else 0
# HSTS for subdomains and for browsers' preload lists would bind hosts that are not this server.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

AUTH_USER_MODEL = "agents_app.Person"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator", "OPTIONS": options}
    for name, options in [
        ("MinimumLength", {"min_length": 10}),
        ("UserAttributeSimilarity", {}),
        ("CommonPassword", {}),
        ("NumericPassword", {}),
    ]
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "accounts:sign_in"
LOGIN_REDIRECT_URL = "home"
SESSION_COOKIE_NAME = "retinue_sign_in"

INSTALLED_APPS = [
    "dashboard",
    "agents_app",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "ninja",
    "template_partials",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "dashboard.middleware.content_security_policy",
    "dashboard.middleware.api_wrong_method",
    "servestatic.middleware.ServeStaticMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.access.middleware.AccessMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]

ROOT_URLCONF = "dashboard.urls"
CSRF_FAILURE_VIEW = "dashboard.problems.stale_form"

# From one address, to one web process. See dashboard/intake.py, which also holds most routes to less than
# the size below: room for the largest zip in Base64.
REQUESTS_PER_MINUTE = positive("RETINUE_REQUESTS_PER_MINUTE", 20_000)
DATA_UPLOAD_MAX_MEMORY_SIZE = 30_000_000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5_000

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
                "agents_app.web.accounts.context.abilities",
            ],
            "builtins": ["agents_app.web.templatetags.ui", "django.templatetags.static"],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_MAX_AGE = 0  # File names carry no hash, so browsers must ask whether they changed.

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

DATABASE_URL = url("DATABASE_URL", "postgres", "postgresql")
database: dict[str, Any] = (
    env.db_url_config(DATABASE_URL)
    if DATABASE_URL
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "retinue.sqlite3"}
)
if database["ENGINE"] == "django.db.backends.sqlite3":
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
        # A process frozen inside a transaction would keep its sessions' rows locked past its lease.
        "options": "-c idle_in_transaction_session_timeout=4s",
        **database.get("OPTIONS", {}),
    }
DATABASES = {"default": database}

REDIS_URL = url("REDIS_URL", "redis", "rediss")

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
SWEEP_INTERVAL = positive("RETINUE_SWEEP_INTERVAL", 0.5)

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

# The skills whose scripts agents may run: NAME, NAME@HASH for one version, or * for all.
SKILL_SCRIPTS = [entry.strip() for entry in env.list("RETINUE_SKILL_SCRIPTS", default=[])]

# send_email writes to a folder until a mail server is named.
_mail = env.email_url("RETINUE_EMAIL_URL") if env.str("RETINUE_EMAIL_URL", "") else {}
EMAIL_BACKEND = _mail.get("EMAIL_BACKEND", "django.core.mail.backends.filebased.EmailBackend")
EMAIL_FILE_PATH = DATA_DIR / "mail"
EMAIL_HOST = _mail.get("EMAIL_HOST") or "localhost"
EMAIL_PORT = _mail.get("EMAIL_PORT") or 25
EMAIL_HOST_USER = _mail.get("EMAIL_HOST_USER") or ""
EMAIL_HOST_PASSWORD = _mail.get("EMAIL_HOST_PASSWORD") or ""
EMAIL_USE_TLS = _mail.get("EMAIL_USE_TLS", False)
EMAIL_USE_SSL = _mail.get("EMAIL_USE_SSL", False)
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = env.str("RETINUE_EMAIL_FROM", "") or "retinue@localhost"

# The exporter reads these and the other OTEL_ variables by itself.
SENDS_TRACES = any(env.str(f"OTEL_EXPORTER_OTLP_{name}", "") for name in ("ENDPOINT", "TRACES_ENDPOINT"))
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
