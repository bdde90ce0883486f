"""Who can reach the server, how they sign in, and how much they may send."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from environ import Env

from agents_app.adapters.environment import getenv
from dashboard.settings.environment import DATA_DIR
from dashboard.settings.variables import hosts, networks, positive, site


def read_or_create_key(path: Path) -> str:
    """The key in `path`, made on first use and readable by its owner alone."""
    if not path.exists():
        # Linking a finished file into place lets processes that start together agree on one key.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, suppress(FileExistsError):
            draft = Path(folder, path.name)
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_urlsafe(50))
            os.link(draft, path)
    return path.read_text().strip()


SECRET_KEY = getenv("RETINUE_SECRET_KEY") or read_or_create_key(DATA_DIR / "secret_key")
DEBUG = getenv("RETINUE_DEBUG").lower() in Env.BOOLEAN_TRUE_STRINGS

# The address that people open, and any other names that the server answers to.
SITE_URL = site("RETINUE_URL")
_hosts = [*hosts("RETINUE_HOSTS"), *filter(None, [urlsplit(SITE_URL).hostname])]
ALLOWED_HOSTS = [f"[{host}]" if ":" in host else host for host in ["localhost", "127.0.0.1", "::1", *_hosts]]
CSRF_TRUSTED_ORIGINS = [SITE_URL] if SITE_URL else []
# Whether other machines can reach the server, which always requires sign-in. `serve --host` sets it too.
IS_SHARED = bool(_hosts)
# The proxies whose X-Forwarded-For and X-Forwarded-Proto are trusted.
TRUSTED_PROXIES = networks("RETINUE_PROXIES") or ["127.0.0.1", "::1"]
# With accounts, the private hosts and networks that tools and connections may be pointed at.
PRIVATE_HOSTS = hosts("RETINUE_PRIVATE_HOSTS", or_networks=True)

SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SITE_URL.startswith("https:")
SECURE_SSL_HOST = urlsplit(SITE_URL).netloc or None
SECURE_REDIRECT_EXEMPT = ["^healthz$", "^static/"]  # The page that explains a missing TLS needs its styles.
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

# From one address, to one web process.
REQUESTS_PER_MINUTE = positive("RETINUE_REQUESTS_PER_MINUTE", 20_000)
# Room for the largest zip in Base64. dashboard/limits.py holds most routes to less.
DATA_UPLOAD_MAX_MEMORY_SIZE = 280_000_000  # `dashboard/limits.py` holds most routes to far less.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5_000
