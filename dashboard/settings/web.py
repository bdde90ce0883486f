"""Installed apps, middleware, templates and static files."""

import hashlib
from pathlib import Path

from dashboard.settings.environment import ASSETS_DIR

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
    "dashboard.middleware.readers_time_zone",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.access.middleware.AccessMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
# What is left for the API, which uses no cookies. Most of Django's middleware costs two changes of thread.
API_MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "dashboard.middleware.content_security_policy",
    "dashboard.middleware.api_wrong_method",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.access.middleware.AccessMiddleware",
]

ROOT_URLCONF = "dashboard.urls"
CSRF_FAILURE_VIEW = "dashboard.error_pages.csrf_failure"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
                "agents_app.web.accounts.context_processors.permissions",
            ],
            "builtins": ["agents_app.web.templatetags.ui", "django.templatetags.static"],
            "libraries": {"tools": "agents_app.web.templatetags.tools"},
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"


def _fingerprint(folder: Path) -> str:
    contents = (path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:12]


STATICFILES_DIRS = [ASSETS_DIR / "static"]
# The address changes with the files, so browsers need not ask on each page whether they did. A hash for the
# folder, unlike one in each name, needs no build step: modules import each other by relative paths.
STATIC_URL = f"/static/{_fingerprint(STATICFILES_DIRS[0])}/"
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_MAX_AGE = 7 * 24 * 60 * 60

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"
