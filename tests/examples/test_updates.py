"""What becomes of the examples that an earlier release has installed."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agents_app.adapters import scripted
from agents_app.adapters.skills import reading
from agents_app.models import LoadedExample, Skill, SkillVersion, Team, TeamVersion
from agents_app.runtime.skills import pins, registry
from agents_app.runtime.teams import examples, repository
from agents_app.runtime.teams.drafts import Draft
from tests.examples.test_skilled import play

pytestmark = pytest.mark.django_db

OFFICE, DOCS = "办公助手", "Documentation pipeline"
FILES = """
    select path, data from agents_app_skillfile join agents_app_blob on blob_id = agents_app_blob.hash
    where version_id = (select id from agents_app_skillversion where hash = ?)
"""


@pytest.fixture(autouse=True)
def installed(db):
    """The examples as release 0.1.0 stored them."""
    with closing(sqlite3.connect(":memory:")) as released:
        released.executescript((Path(__file__).parents[1] / "releases/0.1.0/database.sql").read_text("utf-8"))
        for (name,) in released.execute("select name from agents_app_loadedexample"):
            LoadedExample.objects.create(name=name)
        for (text,) in released.execute("select document from agents_app_teamversion"):
            if (document := json.loads(text)).get("model", "").startswith(scripted.PREFIX):
                for pin in document.get("skills", []):
                    registry.store(reading.read(dict(released.execute(FILES, [pin["hash"]]))).skill)
                repository.store(document)


def latest(name):
    return Team.objects.get(name=name).latest_version()


def test_an_untouched_example_becomes_what_a_new_installation_gets_and_only_once():
    examples.load_once()
    assert (latest(OFFICE).number, latest(DOCS).number, latest("Weather desk").number) == (2, 2, 1)
    assert pins.load(latest(OFFICE).spec)["email"] == registry.find("email")
    assert registry.find("email").rules.preload
    counts = TeamVersion.objects.count(), SkillVersion.objects.count()
    examples.load_once()
    for document in examples.documents():
        if document["name"] in (OFFICE, DOCS):
            repository.store(document)  # This would make a version if anything still differed.
    assert (TeamVersion.objects.count(), SkillVersion.objects.count()) == counts


def test_an_installation_gets_the_examples_that_were_added_or_changed_since():
    examples.load_once()
    assert latest("Research brief").number == 1
    examples.load_once()
    assert latest("Support desk").team.eval_sets.get(name="Returns").cases.count() == 14
    assert latest("Writer and critic").spec.agents_by_name["revision"].result == "temp:draft"


def test_an_edited_team_or_draft_stays_and_is_offered_the_new_skills():
    repository.switch_model(Draft(Team.objects.get(name=OFFICE)), "openai/gpt")
    draft = Draft(Team.objects.get(name=DOCS))
    draft.store(draft.document() | {"description": "Mine."})
    before = latest(OFFICE), latest(DOCS)
    examples.load_once()
    assert (latest(OFFICE), latest(DOCS)) == before
    assert Draft(Team.objects.get(name=DOCS)).spec.description == "Mine."
    assert Skill.objects.get(name="email").number == 2


def test_an_edited_or_deleted_skill_stays_so_and_its_team_is_left_alone():
    email = Skill.objects.get(name="email")
    own = registry.change(email, email.hash, {"references/tone.md": b"Be kind."}).version
    registry.delete(Skill.objects.get(name="docs-review"))
    examples.load_once()
    assert (registry.find("email").hash, registry.find("docs-review")) == (own.hash, None)
    assert (latest(OFFICE).number, latest(DOCS).number) == (1, 1)


def test_going_back_to_the_earlier_version_is_respected():
    first, skill = latest(OFFICE), registry.find("email")
    examples.load_once()
    repository.store(first.document)
    registry.store(skill)
    examples.load_once()
    assert (latest(OFFICE).document, registry.find("email")) == (first.document, skill)


def test_the_scripts_still_play_the_earlier_teams():
    email, notes, _ = scripted.suggestions("scripted/office-assistant", "dispatcher")
    run = (
        play(pins.embed_skills(latest(OFFICE).spec).document()).say(email).say("li@example.com").decide(True)
    )
    assert len(run.tool_runs["deliver_email"]) == 1
    assert "## 待办事项" in run.say(notes).replies[-1][1]
    [request] = scripted.suggestions("scripted/docs-pipeline", "pipeline")
    run = play(pins.embed_skills(latest(DOCS).spec).document()).say(request).decide(True).decide(True)
    assert '"score": 8' in run.state.values["review"]
