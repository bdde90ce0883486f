"""Settings as people write them. They are read on import, so each case is a process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SHOW = "import dashboard.settings as s; print(ascii([s.SECRET_KEY, s.DEFAULT_FROM_EMAIL, s.SKILL_SCRIPTS]))"
CLEAN = "RETINUE_SECRET_KEY=$k#${ey}\nRETINUE_EMAIL_FROM=José <a@b.test>\nRETINUE_SKILL_SCRIPTS=a, b\n"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0"}
MAIN = "from dashboard.cli import main; main()"


def python(folder, *arguments, **env):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RETINUE_")}
    env = {
        **inherited,
        "RETINUE_DATA_DIR": str(folder),
        "DJANGO_SETTINGS_MODULE": "dashboard.settings",
        **env,
    }
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "  # checked\n").encode("utf-8-sig"),
        CLEAN.replace("=", " = ").replace("\n", "  \n").encode(),
        CLEAN.replace("RETINUE_", "export RETINUE_").replace("=", '="').replace("\n", '"\n').encode(),
    ],
    ids=["plain", "utf-16", "comments", "spaces", "for a shell"],
)
def test_an_env_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / ".env").write_bytes(content)
    assert python(tmp_path, "-c", SHOW) == ascii(["$k#${ey}", "José <a@b.test>", ["a", "b"]]) + "\n"


def test_the_tests_own_settings_ignore_a_developers_env_file(tmp_path):
    (tmp_path / ".env").write_text("OPENAI_API_KEY=sk-made-up\nRETINUE_EMAIL_FROM=me@a.test\n")
    show = "import os, tests.settings as s; print(os.getenv('OPENAI_API_KEY'), s.DEFAULT_FROM_EMAIL)"
    assert (
        python(tmp_path, "-c", show, PYTHONPATH=str(Path(__file__).parents[2])) == "None retinue@localhost\n"
    )


def test_the_environment_comes_first_and_a_broken_line_is_named_but_not_shown(tmp_path):
    (tmp_path / ".env").write_text(f"{CLEAN}OPENAI_API_KEY: sk-made-up\n", encoding="utf-8")
    said = python(tmp_path, "-c", SHOW, RETINUE_SECRET_KEY="outer")
    assert ["'outer'" in said, "line 4" in said, "sk-made-up" in said] == [True, True, False]


@pytest.mark.parametrize(
    ("encoding", "env", "words"),
    [
        ("cp1252", {}, ".env cannot be read. This is not UTF-8 text."),
        ("utf-8", {"RETINUE_DATA_DIR": ".env"}, "Name another in RETINUE_DATA_DIR."),
        ("utf-8", {"RETINUE_EMAIL_URL": "mail.example.com"}, "RETINUE_EMAIL_URL must begin with smtp://"),
        ("utf-8", {"OTEL_EXPORTER_OTLP_ENDPOINT": "localhost:4318"}, "ENDPOINT must begin with http://"),
    ],
)
def test_what_cannot_be_used_is_refused_in_one_line(tmp_path, encoding, env, words):
    (tmp_path / ".env").write_text(CLEAN, encoding=encoding)
    [line] = python(tmp_path, "-c", MAIN, **env).splitlines()
    assert words in line


def test_under_an_ascii_locale_the_command_still_reads_other_letters(tmp_path):
    (tmp_path / ".env").write_text(CLEAN, encoding="utf-8")
    said = python(tmp_path, "-c", MAIN, "shell", "-v0", "-c", f"{SHOW}; print('Zoë')", **ASCII)
    assert said.splitlines() == [ascii(["$k#${ey}", "José <a@b.test>", ["a", "b"]]), "Zoë"]


@pytest.mark.parametrize(("value", "words"), [("José", "Set PYTHONUTF8=1."), ("Jos\0", "null byte")])
def test_a_value_that_the_environment_cannot_hold_is_named_but_not_shown(tmp_path, value, words):
    (tmp_path / ".env").write_text(f"SOME_KEY={value}\n", encoding="utf-8")
    last = python(tmp_path, "-c", SHOW, **ASCII).splitlines()[-1]
    assert ["SOME_KEY in" in last, words in last, "Jos" in last] == [True, True, False]


@pytest.mark.parametrize(
    ("env", "address"),
    [
        ({}, "http://c.test/v1/traces"),
        ({"OTEL_SDK_DISABLED": "True"}, ""),
        ({"OTEL_TRACES_EXPORTER": "none"}, ""),
    ],
)
def test_opentelemetrys_own_switches_turn_traces_off(tmp_path, env, address):
    show = "import dashboard.settings as s; print(s.TRACES_URL)"
    assert (
        python(tmp_path, "-c", show, OTEL_EXPORTER_OTLP_ENDPOINT="http://c.test/", **env).strip() == address
    )
