"""Routes for the skill registry. A file is given as text, or as {base64: …}."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status
from ninja.errors import HttpError
from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from pydantic_core import PydanticCustomError

from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import embedded, sources, trees
from agents_app.api.rest.codec import Body
from agents_app.api.rest.errors import ERROR_RESPONSES, Error
from agents_app.engine.issues import Issue, Place
from agents_app.engine.skills import citations, package
from agents_app.engine.text import to_json
from agents_app.models import Skill
from agents_app.runtime import responses
from agents_app.runtime.skills import documents, imports, indexing, registry

router = Router(tags=["Skills"])


def _one_error(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Report one error. Pydantic would give one per member of the union, with a Python type in its path."""
    try:
        return validate(value)
    except ValidationError:
        raise PydanticCustomError("file", "A file is text, or {base64: …}.") from None


class Files(Body):
    files: dict[str, Annotated[embedded.Content, WrapValidator(_one_error)]] = Field(description="By path.")


class Archive(Body):
    zip: str = Field(description="In Base64.")


class Saved(Schema):
    name: str
    version: int
    warnings: list[Error]


class Report(BaseModel):
    items: list[Saved]
    left_out: list[Error] = Field(description="Each file or skill that was not imported, and why.")


class Listed(Schema):
    name: str
    description: str
    version: int = Field(validation_alias="number")
    hash: str
    status: str
    owner: str
    loads: int


class Skills(BaseModel):
    items: list[Listed]


class Stored(Schema):
    name: str
    version: int
    hash: str
    files: dict[str, embedded.Content]


class Unread(Schema):
    path: str
    code: str = Field(description="Such as `scanned`, `locked`, `damaged` or `unsupported`.")
    message: str


class Index(Schema):
    status: Literal["indexing", "ready"]
    files: int
    files_read: int
    pages: int
    problems: list[Unread] = Field(description="Each document that could not be fully read.")


class Passage(Schema):
    cite: str
    file: str
    page: int
    under: str = Field("", description="The heading that it comes under, or a table's header row.")
    text: str


class Passages(Schema):
    items: list[Passage]


@router.get("/skills", response=Skills)
def list_skills(request: HttpRequest) -> dict[str, Any]:
    """Every skill, by name."""
    return {"items": list(Skill.objects.all())}


@router.post("/skills", response={201: Saved, **ERROR_RESPONSES})
def save_skill(request: HttpRequest, body: Files) -> Status[Any]:
    """Stores one skill as the next version of its name, unless nothing differs.

    A lone SKILL.md keeps the skill's other files. Several files replace them, and `warnings` names any loss.
    It also names each document that cannot be read, unless reading them takes more than 20 seconds.
    """
    found = trees.find_skills(sources.from_files(embedded.unpack(body.files)), registry.find)
    if errors := [issue for issue in found.issues if issue.severity == "error"]:
        raise Refused(errors)
    if len(found.skills) > 1:
        raise Refused.at(Place("files"), "These are several skills. Post them to /skills/import.")
    return Status(201, _saved(imports.import_one(found.skills[0]), *found.issues))


@router.post("/skills/import", response={201: Report, **ERROR_RESPONSES})
def import_skills(request: HttpRequest, body: Files | Archive) -> Status[Any]:
    """Stores every skill in a tree of files or a zip. An unreadable skill does not stop the others."""
    if isinstance(body, Files):
        tree = sources.from_files(embedded.unpack(body.files))
    else:
        tree = sources.from_upload("zip", embedded.unpack({"zip": {"base64": body.zip}})["zip"])
    report = imports.import_tree(tree)
    if not report.skills:
        raise Refused(report.issues)
    return Status(
        201, {"items": list(map(_saved, report.skills)), "left_out": list(map(_as_error, report.issues))}
    )


@router.get("/skills/{name}/versions/{int:number}", response={200: Stored, **ERROR_RESPONSES})
def get_skill_version(request: HttpRequest, name: str, number: int) -> HttpResponseBase:
    version = get_object_or_404(get_object_or_404(Skill, name=name).versions, number=number)
    files = registry.content(name, version.hash).files

    def pieces() -> Iterator[str]:
        """A `Stored`, with one file in memory at a time."""
        yield f'{{"name": {to_json(name)}, "version": {number}, "hash": "{version.hash}", "files": {{'
        for position, path in enumerate(files):
            yield f"{', ' if position else ''}{to_json(path)}: "
            yield to_json(embedded.packed(files[path]))
        yield "}}"

    return responses.download(map(str.encode, pieces()), "application/json; charset=utf-8")


@router.get("/skills/{name}/index", response={200: Index, **ERROR_RESPONSES})
def get_skill_index(request: HttpRequest, name: str) -> dict[str, Any]:
    """How far the documents of the latest version are indexed, and which of them cannot be read."""
    if not (skill := _latest(name)).documents:
        return {"status": "ready", "files": 0, "files_read": 0, "pages": 0, "problems": []}
    index = indexing.request(skill)
    return {**vars(index), "status": "ready" if index.finished else "indexing"}


@router.get("/skills/{name}/search", response={200: Passages, **ERROR_RESPONSES})
def search_skill(request: HttpRequest, name: str, q: str) -> dict[str, Any]:
    """The passages that an agent would get from the latest version, best first. 409 during indexing."""
    if not (skill := _latest(name)).rules.search:
        raise HttpError(422, "This skill cannot be searched. Add “search: true” to its rules.yaml.")
    if (passages := documents.search(skill, q) if skill.documents else []) is None:
        raise HttpError(409, "The documents are still being indexed. Try again shortly.")
    return {"items": citations.search_result(skill, passages)["passages"]}


def _latest(name: str) -> package.Skill:
    return registry.latest(get_object_or_404(Skill, name=name))


def _saved(imported: imports.Imported, *notes: Issue) -> dict[str, Any]:
    warnings = [_as_error(issue) for issue in (*imported.warnings, *notes)]
    return {"name": imported.version.skill.name, "version": imported.version.number, "warnings": warnings}


def _as_error(issue: Issue) -> dict[str, str]:
    return {"path": str(issue.place), "message": issue.message}
