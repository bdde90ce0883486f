"""`.env`, and the folders. The other settings start from these."""

from pathlib import Path

import environ
import platformdirs

env = environ.Env()
if Path(".env").is_file():
    env.read_env(".env", encoding="utf-8-sig")

PACKAGE_DIR = Path(__file__).resolve().parent.parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent

DATA_DIR = (
    Path(env.str("RETINUE_DATA_DIR", "") or platformdirs.user_data_dir("retinue")).expanduser().resolve()
)
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
