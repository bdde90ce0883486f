"""Simulated runs as stored sessions, and their pages as text."""

import html
import re

from django.urls import reverse

from agents_app.models import Session
from agents_app.runtime.sessions import indexing
from agents_app.runtime.sessions.search_index import Indexer
from agents_app.runtime.sessions.store import Log
from agents_app.runtime.teams import repository


def store(document, entries, **fields):
    """No worker is woken for it."""
    fields = {"index_version": indexing.VERSION, **fields}
    session = Session.objects.create(version=repository.store(document), **fields)
    log = Log(session)
    log.copy(entries)
    log.save()
    return session


def index_text():
    """Does what workers do in the background."""
    indexer = Indexer()
    while indexer.run_round():
        pass


def text_of(markup):
    """The words of some HTML, without a row's time, its label for a problem and its buttons for rating."""
    for extra in (
        "<local-time.*?</local-time>",
        '<span class="problem .*?</span>',
        '<form class="rating .*?</form>',
    ):
        markup = re.sub(extra, " ", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


class SessionPage:
    def __init__(self, client, session):
        self.client, self.session = client, session

    def url(self, view, *args):
        return reverse(f"sessions:{view}", args=[self.session.pk, *args])

    def get(self, view, *args, **query):
        return self.client.get(self.url(view, *args), query)

    def post(self, view, *args, **data):
        return self.client.post(self.url(view, *args), data)

    def panes(self, **params):
        return {name: whole for name, (whole,) in self.get("picture", **params).json()["panes"].items()}

    def read(self, pane="timeline", **params):
        return text_of(self.panes(**params)[pane])
