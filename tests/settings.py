"""The product's settings, on a scratch data folder and blind to the developer's own environment."""

import atexit
import os
import shutil
import tempfile
from contextlib import chdir

_folder = tempfile.mkdtemp(prefix="retinue-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)

for _name in [name for name in os.environ if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL"))]:
    del os.environ[_name]
for _name in [name for name in os.environ if name.startswith("OTEL_")]:
    del os.environ[_name]
os.environ.update(
    RETINUE_DATA_DIR=_folder, REDIS_URL="", DATABASE_URL=os.environ.get("TEST_DATABASE_URL", "")
)

# The settings read `.env` from the working directory, which must not be the developer's checkout.
with chdir(_folder):
    from dashboard.settings import *  # noqa: F403
    from dashboard.settings import DATABASES

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, not memory: the writer and the engine use the database from threads of their own.
    DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}
