"""Exporting a team with its skills and evals, as the files of a folder."""

from agents_app.adapters.files import team_folders
from agents_app.engine.evals.cases import EvalFile
from agents_app.models import TeamVersion, slugs
from agents_app.runtime import blobs
from agents_app.runtime.evals import sets
from agents_app.runtime.skills import pins


def folder_files(version: TeamVersion) -> dict[str, bytes]:
    """The files by path. The same version and the same eval sets always give the same bytes."""
    eval_sets: dict[str, EvalFile] = {}
    for each in version.team.eval_sets.order_by("pk"):
        eval_sets[slugs.free_slug(each.name, eval_sets, "set")] = sets.as_file(each)
    return team_folders.files_of(version.spec, pins.load(version.spec), eval_sets, blobs.read)
