import gzip

from django.conf import settings


def test_all_scripts_together_stay_under_100_kb_gzipped():
    scripts = [path for folder in settings.STATICFILES_DIRS for path in folder.rglob("*.js")]
    assert "htmx.min.js" in {path.name for path in scripts}
    assert sum(len(gzip.compress(path.read_bytes())) for path in scripts) < 100_000
