"""Settings come from the environment, or from `.env` in the working directory."""

import django_stubs_ext

# First, since it reads `.env`.
from dashboard.settings.environment import *

# isort: split
from dashboard.settings.database import *
from dashboard.settings.security import *
from dashboard.settings.telemetry import *
from dashboard.settings.tools import *
from dashboard.settings.web import *
from dashboard.settings.workers import *

django_stubs_ext.monkeypatch()
