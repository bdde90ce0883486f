import re
import subprocess
import sys
from pathlib import Path

from django.conf import settings

from tests.support.server import Server

ROOT = Path(__file__).parents[2]


def test_the_built_wheel_installs_and_serves(tmp_path):
    python, site = [sys.executable, "-m"], tmp_path / "site"
    subprocess.run([*python, "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    # Its dependencies are those of this environment, so that the test needs no network.
    install = ["uv", "pip", "install", "--offline", "--no-deps", "--no-cache", "--python", sys.executable]
    subprocess.run([*python, *install, "--target", site, *tmp_path.glob("*.whl")], check=True)
    (site / "dashboard" / "static" / "favicon.svg").write_text("the installed copy")
    with Server(tmp_path, command=str(site / "bin" / "retinue"), env={"PYTHONPATH": str(site)}) as server:
        page = server.http.get("/", follow_redirects=True).text
        assert "Travel planner" in page
        icon = re.search(r'rel="icon" href="(.*?)"', page)[1]
        assert server.http.get(icon).text == "the installed copy"
        # Browsers keep files, so a changed one must have a new address.
        assert not icon.startswith(settings.STATIC_URL)
