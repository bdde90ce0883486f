import logging
import re

import pytest
from django.db import OperationalError, connection
from django.test import Client

from agents_app.runtime.teams import repository
from dashboard import logs

pytestmark = pytest.mark.django_db


@pytest.fixture
def visitor():
    return Client(enforce_csrf_checks=True, raise_request_exception=False, headers={"Accept": "text/html"})


def test_a_missing_page_leads_somewhere_and_a_script_is_told_in_json(visitor):
    page = visitor.get("/no/such/<b>")
    assert (page.status_code, 'href="/teams/"' in page.text, "<b>" in page.text) == (404, True, False)
    assert "does not exist" in Client().get("/no/such").json()["errors"][0]["message"]


def test_an_address_typed_without_its_last_slash_finds_its_page(visitor):
    assert visitor.get("/sessions?q=a")["Location"] == "/sessions/?q=a"
    assert Client().post("/teams/new").status_code == 404


def test_a_stale_form_says_how_to_keep_what_was_typed(visitor):
    page = visitor.post("/teams/new/", {"name": "Desk"})
    assert (page.status_code, "Go back to find what you typed" in page.text) == (403, True)


def test_a_form_with_too_many_fields_is_too_large(visitor, settings):
    visitor.get("/teams/new/")
    page = visitor.post("/teams/new/", {"a": ["1"] * (settings.DATA_UPLOAD_MAX_NUMBER_FIELDS + 1)})
    assert (page.status_code, "too many fields" in page.text) == (413, True)


def test_a_fault_shows_only_a_reference_that_finds_its_traceback(visitor, monkeypatch, caplog):
    monkeypatch.setattr(repository, "with_latest", lambda found: {}["the inner workings"])
    page = visitor.get("/teams/")
    assert (page.status_code, "inner workings" in page.text) == (500, False)
    [record] = caplog.records
    line = logs.PlainFormatter().format(record)
    assert f"/teams/ (reference {re.search(r'<code>(.+?)<', page.text)[1]})\nTraceback" in line


def test_an_outage_is_told_without_the_database_and_logged_in_one_line(visitor, caplog):
    def refuse(*query):
        raise OperationalError("connection\nrefused")

    with connection.execute_wrapper(refuse):
        page = visitor.get("/teams/")
    assert (page.status_code, page["Retry-After"], "retinue doctor" in page.text) == (503, "5", True)
    [record] = caplog.records
    assert logs.PlainFormatter().format(record).endswith(r"/teams/: connection\nrefused")


@pytest.mark.parametrize("formatter", [logs.PlainFormatter(), logs.JsonFormatter()], ids=["plain", "json"])
def test_a_name_cannot_forge_a_line_of_the_log(formatter):
    record = logging.makeLogRecord({"msg": "%s signed in.", "args": ("eve\nINFO ada\x1b[2J\u2028",)})
    assert formatter.format(record).isprintable()
