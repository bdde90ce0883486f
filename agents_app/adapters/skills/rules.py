"""Reading and writing rules.yaml. Reading is strict, since a skipped rule would not be enforced."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agents_app.adapters.files import reader, writer
from agents_app.adapters.files.issues import Refused, refusing_unreadable
from agents_app.engine.issues import Issue, Path, Place, suggestion
from agents_app.engine.log.content import MAX_RESULT_LENGTH
from agents_app.engine.skills import package
from agents_app.engine.skills.package import RULES, Phase, Rules, normalize_path
from agents_app.engine.team import schemas

MAX_PARTS = 200

_KEYS = (*Rules.model_fields, *Phase.model_fields, "template", "checklist", "schema")


def read(texts: Mapping[str, str]) -> Rules:
    """The rules among a skill's text files. Raises Refused."""
    return _read(texts.get(RULES, ""), lambda rules: check_rules(rules, texts))


def read_stored(text: str) -> Rules:
    """A rules.yaml that was checked when it was stored, read without the skill's other files."""
    return _read(text, lambda rules: ())


def write(rules: Rules) -> str:
    return writer.write(rules.document())


def check_rules(rules: Rules, texts: Mapping[str, str]) -> Iterator[tuple[Path, str]]:
    names = [phase.name for phase in rules.phases]
    for index, phase in enumerate(rules.phases):
        if phase.name in names[:index]:
            yield ("phases", index, "name"), f"Another phase is already named “{phase.name}”."
        if phase.collect and (reason := schemas.check_schema(phase.collect)):
            yield ("phases", index, "collect"), f"“collect” is not a valid JSON Schema: {reason}."
    output = rules.output
    if output.answer_schema and (reason := schemas.check_schema(output.answer_schema)):
        yield ("output", "schema"), f"“schema” is not a valid JSON Schema: {reason}."
    for key, path, parts, noun in (
        ("template", output.template, package.markdown_headings, "Markdown heading"),
        ("checklist", output.checklist, package.markdown_items, "list item"),
    ):
        if path and path not in texts:
            yield ("output", key), f"The {key} {path} is no text file of the skill.{suggestion(path, texts)}"
        elif path and len(texts[path]) > MAX_RESULT_LENGTH:
            yield ("output", key), f"The {key} {path} is past the limit of {MAX_RESULT_LENGTH:,} characters."
        elif path and not 0 < (count := len(parts(texts[path]))) <= MAX_PARTS:
            yield ("output", key), f"The {key} {path} has {count} {noun}s, and needs 1 to {MAX_PARTS}."


def _read(text: str, check: Callable[[Rules], Iterable[tuple[Path, str]]]) -> Rules:
    if all(line.strip()[:1] in ("", "#") for line in text.splitlines()):
        return Rules()
    with refusing_unreadable(RULES):
        source = reader.read(text, _field_type)
    try:
        rules = _with_tidy_paths(Rules.model_validate(source.document))
        errors = list(check(rules))
    except ValidationError as error:
        errors = [(details["loc"], _describe_error(details)) for details in error.errors()]
    if errors:
        raise Refused(Issue.in_file(Place(RULES, source.line_of(path)), message) for path, message in errors)
    return rules


def _with_tidy_paths(rules: Rules) -> Rules:
    output = rules.output
    paths = {"template": normalize_path(output.template), "checklist": normalize_path(output.checklist)}
    return rules.model_copy(update={"output": output.model_copy(update=paths)})


def _field_type(path: Path) -> type | None:
    """The type of a field in rules.yaml. With it, a bare `tools:` counts as left out."""
    match path:
        case ("phases", int(), "name"):
            return str
        case (str(key),) | ("output", str(key)) | ("phases", int(), str(key)) if key in _KEYS:
            return object
    return None


def _describe_error(details: ErrorDetails) -> str:
    key = next((part for part in reversed(details["loc"]) if isinstance(part, str)), None)
    if key is None:
        return "It must be a mapping with fields such as “phases” and “output”."
    if details["type"] == "extra_forbidden":
        return f"“{key}” is not a field here.{suggestion(key, set(_KEYS) - {key})}"
    if details["type"] == "missing":
        return f"“{key}” is missing."
    if details["type"] == "model_type":
        return f"“{key}” needs fields here, such as “{'name' if key == 'phases' else 'template'}: …”."
    return f"“{key}” is not valid: {details['msg'][0].lower()}{details['msg'][1:]}."
