import pytest
from django.urls import reverse

from agents_app.models import Team
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.drafts import Draft
from tests.support.teams import agent, team, tool


class Builder:
    """One team's builder, as its script talks to it."""

    def __init__(self, client, team_id):
        self.client, self.id = client, team_id

    @property
    def draft(self):
        return Draft(Team.objects.get(pk=self.id))

    def spec_of(self, name):
        return self.draft.spec.agents_by_name[name]

    def url(self, view, *args):
        return reverse(f"teams:{view}", args=[self.id, *args])

    def url_for(self, name, view, *args):
        return self.url(view, self.draft.agent(name).pk, *args)

    def get(self, url):
        return self.client.get(url, follow=True).text

    def post(self, url, data=None, revision=None):
        seen = self.draft.team.revision if revision is None else revision
        headers = {"HX-Request": "true", "Draft-Revision": str(seen)}
        return self.client.post(url, data or {}, headers=headers, follow=True)

    def set(self, name, field, value, tab="role"):
        return self.post(self.url_for(name, "agent", tab), {"field": field, field: value}).text

    def type_yaml(self, text):
        return self.post(self.url("source"), {"source": text}).text


@pytest.fixture
def open_builder(db, client):
    return lambda document: Builder(client, repository.store(document).team_id)


@pytest.fixture
def builder(open_builder):
    return open_builder(
        team(
            agent("lead", sub_agents=["scout", "clerk"]),
            agent("scout", "single_turn", tools=["look"]),
            agent("clerk", "task", agent_tools=["scout"]),
            tools=[tool("look")],
        )
    )
