"""The product's settings, on a scratch data folder and blind to the developer's own environment."""

import atexit
import os
import shutil
import tempfile

import environ

_folder = tempfile.mkdtemp(prefix="retinue-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)

environ.Env.read_env = lambda *args, **kwargs: None
for _name in [name for name in os.environ if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL"))]:
    del os.environ[_name]
for _name in [name for name in os.environ if name.startswith("OTEL_")]:
    del os.environ[_name]
os.environ.update(
    RETINUE_DATA_DIR=_folder, REDIS_URL="", DATABASE_URL=os.environ.get("TEST_DATABASE_URL", "")
)

from dashboard.settings import *  # noqa: E402, F403
from dashboard.settings import DATABASES  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, not memory: the writer and the engine use the database from threads of their own.
    DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}
