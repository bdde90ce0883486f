"""Creating, saving, restoring and deleting teams and their versions."""

from itertools import count
from typing import Any

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from agents_app.adapters.files.teams import write_team
from agents_app.adapters.files.text import MAX_BYTES
from agents_app.engine.issues import InvalidTeam, Issue
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean_text
from agents_app.models import RemoteKey, Team, TeamVersion
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import edits, history
from agents_app.runtime.teams.documents import Document, same
from agents_app.runtime.teams.drafts import Draft, editing, is_name_taken, storable
from agents_app.runtime.tools import catalog

MAX_NOTE = 200


@transaction.atomic
def store(document: Any, note: str = "") -> TeamVersion:
    """Store a team as the next version of its name, unless nothing differs. Raises InvalidTeam."""
    spec = pins.check(document).valid_spec()
    team, _ = Team.objects.get_or_create(name=spec.name)
    return _store_in(team, spec, note)


def update(team: Team, document: Any, note: str = "") -> TeamVersion:
    """Store the next version of this team, which may rename it. Raises InvalidTeam."""
    return _store_in(team, pins.check(document).valid_spec(), note)


@transaction.atomic
def create(document: Document) -> Team:
    """Create a team with a draft and no version yet. Raises InvalidTeam."""
    spec = storable(document, Team())
    team = Team.objects.create(name=spec.name)
    Draft(team).store(pins.pin_all(spec).document() if any(pin.files for pin in spec.skills) else document)
    return team


def save(draft: Draft, note: str = "") -> TeamVersion:
    """Freeze the draft as the next version, unless nothing differs. Raises InvalidTeam."""
    issues = draft.issues()
    if any(issue.is_error for issue in issues):
        raise InvalidTeam(issues)
    version = _freeze(draft.team, draft.spec, note)
    if version.spec.skills != draft.spec.skills:
        draft.store(version.document, "pin the skills", source=draft.team.source)
    history.end_step(draft.team)
    draft.team.based_on = version.number or 0
    draft.team.save()
    return version


def amend(draft: Draft, document: Document, note: str) -> TeamVersion:
    """Add a version that is the latest with one change, and leave the draft as it is. Raises InvalidTeam."""
    latest = draft.team.latest_version()
    version = _freeze(draft.team, pins.check(document).valid_spec(), note)
    if latest and draft.team.based_on == latest.number:
        draft.team.based_on = version.number or 0
        draft.team.save()
    return version


def snapshot(team: Team, document: Document) -> TeamVersion:
    """An unnumbered version, for trying a draft without adding to the team's history. Raises InvalidTeam."""
    return unnumbered(team, pins.pin_all(pins.check(document).valid_spec()).document())


def unnumbered(team: Team, document: Document) -> TeamVersion:
    """The team's unnumbered version with this valid document. Reusing one keeps them from piling up."""
    earlier = team.versions.filter(number=None, document=document).order_by("pk").last()
    return earlier or team.versions.create(document=document)


def switch_model(draft: Draft, model: str, replaces: str | None = None) -> TeamVersion | None:
    """Use a model in place of one or of all. Saves a version, unless that would save other changes too."""
    was_saved = draft.equals(draft.team.latest_version())
    document = draft.document()
    edits.use_model(document, model, replaces)
    draft.store(document, f"switch to {model}")
    return save(draft, f"Switched to {model}"[:MAX_NOTE]) if was_saved else None


def restore(draft: Draft, version: TeamVersion, verb: str = "restore") -> None:
    """Replace the draft with a version's document. No version is added or removed."""
    latest = draft.team.latest_version() or version
    draft.team.based_on = latest.number or 0
    # Another team may have taken the version's name since.
    name = draft.team.name if is_name_taken(version.spec.name, draft.team) else version.spec.name
    draft.replace({**version.document, "name": name}, f"{verb} {version.label}")


def annotate(version: TeamVersion, note: str) -> None:
    """Set a version's note, which is the only part of it that may change."""
    TeamVersion.objects.filter(pk=version.pk).update(note=clean_text(note))


def delete(team: Team) -> None:
    """Remove a team and free its name and slug. Its versions stay, for the sessions that ran on them."""
    Team.objects.filter(pk=team.pk).update(deleted=timezone.now(), published=None)
    team.schedules.all().delete()
    history.clear(team)
    specs = [Draft(team).spec, *(version.spec for version in team.history())]
    RemoteKey.release({agent.url for spec in specs for agent in spec.agents})


def hidden(name: str) -> Team:
    """A team that no list shows, to hold the sessions of a team file that is run without being saved."""
    earlier = Team._base_manager.filter(name=name, root="").exclude(deleted=None).first()
    return earlier or Team.objects.create(name=name, deleted=timezone.now())


def free_name(wanted: str) -> str:
    """`wanted`, with a number after it if another team has that name."""
    taken = set(Team.objects.values_list("name", flat=True))
    names = (wanted if number == 1 else f"{wanted[:190]} {number}" for number in count(1))
    return next(name for name in names if name not in taken)


def with_latest(teams: QuerySet[Team]) -> list[tuple[Team, TeamVersion | None]]:
    """Each team with its latest version, in two queries."""
    newest = TeamVersion.objects.filter(team=OuterRef("pk")).exclude(number=None).order_by("-number")
    rows = list(teams.annotate(latest_id=Subquery(newest.values("pk")[:1])))
    versions = TeamVersion.objects.in_bulk([row.latest_id for row in rows if row.latest_id])
    return [(row, versions.get(row.latest_id)) for row in rows]


def with_versions_in_use(teams: QuerySet[Team]) -> list[tuple[Team, list[TeamVersion]]]:
    """Each team with its latest version and then its published one, as far as it has them."""
    rows = with_latest(teams.select_related("published"))
    return [(team, list(filter(None, dict.fromkeys([latest, team.published])))) for team, latest in rows]


def _store_in(team: Team, spec: TeamSpec, note: str) -> TeamVersion:
    """Store a version that came from outside the builder. The draft follows, unless it has unsaved work."""
    # A larger team could be exported but not imported again. Skills do not count: an export can omit them.
    if len(write_team(pins.with_pins(spec, []).document()).encode()) > MAX_BYTES:
        message = f"As a file, the team is larger than the limit of {MAX_BYTES / 1e6:g} MB."
        raise InvalidTeam([Issue("too_large", (), message)])
    with editing(team.pk) as draft:
        storable(spec.document(), draft.team)
        previous = draft.team.latest_version()
        version = _freeze(draft.team, spec, note)
        if not draft.agents or draft.equals(version) or draft.equals(previous):
            if draft.team.based_on != version.number:
                restore(draft, version, "import")
        elif draft.team.name != spec.name:
            draft.store({**draft.document(), "name": spec.name}, "rename the team")
        return version


def _freeze(team: Team, spec: TeamSpec, note: str) -> TeamVersion:
    """Pin the skills and add a numbered version, or return the latest if it is the same."""
    spec, latest = pins.pin_all(spec), team.latest_version()
    if latest and same(latest.spec.document(), spec.document()):
        return latest
    catalog.adopt(spec)
    number = latest.number if latest else None
    return team.versions.create(number=(number or 0) + 1, document=spec.document(), note=clean_text(note))
