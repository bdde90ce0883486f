"""What agents may do on this machine: run scripts and code, and send mail."""

from environ import Env

from agents_app.adapters.environment import getenv
from dashboard.settings.environment import DATA_DIR
from dashboard.settings.variables import url

# The skills whose scripts agents may run: NAME, NAME@HASH for one version, or * for all.
SKILL_SCRIPTS = getenv("RETINUE_SKILL_SCRIPTS").replace(",", " ").split()

# The Python with which run_code runs what a model has written. The tool is off without one.
CODE_PYTHON = getenv("RETINUE_CODE_PYTHON")

# send_email writes to a folder until a mail server is named.
_mail_url = url("RETINUE_EMAIL_URL", *Env.EMAIL_SCHEMES)
_mail = Env.email_url_config(_mail_url) if _mail_url else {}
EMAIL_BACKEND = _mail.get("EMAIL_BACKEND", "django.core.mail.backends.filebased.EmailBackend")
EMAIL_FILE_PATH = DATA_DIR / "mail"
EMAIL_HOST = _mail.get("EMAIL_HOST") or "localhost"
EMAIL_PORT = _mail.get("EMAIL_PORT") or 25
EMAIL_HOST_USER = _mail.get("EMAIL_HOST_USER") or ""
EMAIL_HOST_PASSWORD = _mail.get("EMAIL_HOST_PASSWORD") or ""
EMAIL_USE_TLS = _mail.get("EMAIL_USE_TLS", False)
EMAIL_USE_SSL = _mail.get("EMAIL_USE_SSL", False)
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = getenv("RETINUE_EMAIL_FROM") or "retinue@localhost"
