import pytest

from agents_app.engine.issues import InvalidTeam
from agents_app.models import Team
from agents_app.runtime.teams import examples, repository
from agents_app.runtime.teams.drafts import Draft
from tests.support.teams import agent, schema, team

pytestmark = pytest.mark.django_db


def draft_of(version):
    return Draft(Team.objects.get(pk=version.team_id))


@pytest.mark.parametrize("document", examples.documents(), ids=lambda document: document["name"])
def test_a_draft_holds_a_team_without_loss(document):
    version = repository.store(document)
    assert draft_of(version).document() == version.document


def test_an_untouched_draft_follows_a_version_from_outside():
    repository.store(team(agent("lead")))
    second = repository.store(team(agent("chief")))
    assert second.number == 2
    assert draft_of(second).equals(second)


def test_the_order_of_a_schemas_fields_is_a_difference():
    first = repository.store(team(agent("lead", output_schema=schema(why="string", verdict="string"))))
    assert repository.store(first.document) == first
    swapped = schema(verdict="string", why="string") | {"required": ["why", "verdict"]}
    assert repository.store(team(agent("lead", output_schema=swapped))).number == 2


def test_an_invalid_team_leaves_nothing_behind():
    with pytest.raises(InvalidTeam):
        repository.store(team(agent("lead", sub_agents=["ghost"])))
    assert not Team.objects.exists()


def test_a_version_never_changes():
    with pytest.raises(TypeError):
        repository.store(team(agent("lead"))).save()


def test_trying_a_draft_adds_nothing_to_its_history():
    version = repository.store(team(agent("lead")))
    tried = repository.snapshot(version.team, team(agent("chief")))
    assert repository.snapshot(version.team, team(agent("chief"))) == tried
    assert list(version.team.history()) == [version]


def test_a_restored_version_does_not_take_back_a_name_that_another_team_has_now():
    first = repository.store(team(agent("lead"), name="Old"))
    repository.update(first.team, team(agent("chief"), name="New"))
    repository.store(team(agent("other"), name="Old"))
    repository.restore(draft_of(first), first)
    assert (draft_of(first).spec.name, draft_of(first).spec.root) == ("New", "lead")
