"""Every benchmark, one after another: python -m tests.benchmarks ADK_PYTHON AGENTS_SDK_PYTHON"""

import subprocess
import sys

if len(sys.argv) != 3:
    sys.exit(__doc__)
for name, *arguments in [
    ("peers", *sys.argv[1:]),
    ("model_calls",),
    ("footprint",),
    ("large_inputs",),
    ("session_page",),
    ("long_sessions",),
    ("builder",),
    ("history",),
    ("search_lag",),
    ("documents",),
    ("overview",),
    ("recovery",),
    ("streams",),
    ("open_sessions",),
    ("neighbours",),
    ("rate_limits",),
    ("evals",),
    ("diagnosis",),
]:
    print(f"\n# {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}", *arguments], check=True)
