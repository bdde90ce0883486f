import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import embedded, manifest, patterns, reading
from tests.support.skills import encoded, files

WORDS = "Fills tax forms from receipts."
CLEAN = files(
    "tax", more={"rules.yaml": "phases:\n  - name: 询问\n", "notes.md": "a\nb\n"}, description=WORDS
)


def read(head, folder="tax"):
    found = reading.read({"SKILL.md": f"---\n{head}\n---\nBody\n".encode()}, folder)
    return found.skill, " ".join(warning.message for warning in found.warnings)


def refusal(skill_files):
    with pytest.raises(Refused) as raised:
        reading.read(encoded(skill_files))
    return str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_skill_is_the_same_however_an_editor_saved_it(encoding):
    saved = reading.read({path: text.replace("\n", "\r\n").encode(encoding) for path, text in CLEAN.items()})
    clean = reading.read(encoded(CLEAN))
    assert (saved.skill.hash, len(saved.warnings), clean.warnings) == (clean.skill.hash, 1, [])


@pytest.mark.parametrize(
    ("head", "name", "description", "warning"),
    [
        (f"name: tax\ndescription: Use when: {WORDS}", "tax", f"Use when: {WORDS}", "not valid YAML"),
        (f"name: tax\ndescription: Note: a\n  {WORDS}\nlicense: MIT", "tax", f"Note: a {WORDS}", "in quotes"),
        (f"name: tax\ndescription: {WORDS * 40}", "tax", WORDS * 40, "1,200 characters"),
        (f"name: vat\ndescription: {WORDS}", "vat", WORDS, "unlike its folder"),
        (f"name: Tax Forms!\ndescription: {WORDS}", "tax-forms", WORDS, "so it is called “tax-forms”"),
        (f"description: >\n  {WORDS}\n  More.", "tax", f"{WORDS} More.", "It has no name"),
        (f"name: tax\ndescription: {WORDS}\nmodel: big\nby: me", "tax", WORDS, "effect: “model”, “by”."),
        (f"name: tax\ndescription: {WORDS}\ndisable-model-invocation: true", "tax", WORDS, "load it unasked"),
        (
            f"name: tax\ndescription: {WORDS}\nmetadata: {{version: 1.0}}",
            "tax",
            WORDS,
            "Put numbers in quotes",
        ),
        (f"name: tax\ndescription: {WORDS} #1 choice", "tax", WORDS, "a comment in YAML"),
        ("name: tax\ndescription: Helps with PDFs.", "tax", "Helps with PDFs.", "vague"),
    ],
    ids=lambda value: value[:20],
)
def test_what_breaks_the_specification_is_read_with_a_warning(head, name, description, warning):
    skill, warnings = read(head)
    assert (skill.name, skill.description, skill.instructions) == (name, description, "Body")
    assert warning in warnings


def test_a_comment_above_the_fields_is_warned_of_and_survives_editing():
    text = f"<!-- Generated.\n---\n-->\n---\nname: tax\ndescription: {WORDS}\nby: me\n---\n\nBody\n"
    found = reading.read({"SKILL.md": text.encode()})
    assert (found.skill.instructions, [warning.place.line for warning in found.warnings]) == ("Body", [1, 7])
    assert manifest.write("tax", WORDS, "Body", text) == text


def test_files_that_a_model_cannot_load_draw_one_warning_for_each_cause():
    more = {"a.png": b"\xff", "b.png": b"\xff", "scripts/big.xsd": "x" * 60_000}
    found = reading.read(
        encoded(files("tax", body="See [it](../vat/notes.md).", more=more, description=WORDS))
    )
    outside, binary = map(str, found.warnings)
    assert "../vat/notes.md. A model can load nothing outside" in outside
    assert binary.startswith("a.png")
    assert "b.png" in binary


def test_an_empty_file_of_rules_is_warned_of():
    [warning] = reading.read(encoded({**CLEAN, "rules.yaml": "# None yet\n"})).warnings
    assert "nothing is enforced" in warning.message


def test_a_binary_asset_is_kept_with_a_warning_and_survives_json():
    given_files = {**encoded(CLEAN), "assets/logo.png": b"\x89PNG\x00\xff", "data.csv": b"\xef\xbb\xbfa\r\n"}
    found = reading.read(given_files)
    assert [warning.place.file for warning in found.warnings] == ["assets/logo.png"]
    assert embedded.unpack(embedded.pack(found.skill.files)) == given_files
    assert found.skill.texts["data.csv"] == "a\n"


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"SKILL.md": "# Tax"}, "SKILL.md:1: error: It must begin with its name and description"),
        ({"SKILL.md": "---\nname: tax\n---\n"}, "It has no description"),
        ({"SKILL.md": f"---\ndescription: {WORDS}\n---\n"}, "It has no name"),
        ({"SKILL.md": "---\nname: a\nname: b\n---\n"}, "“name” is given twice"),
        ({"SKILL.md": "---\nname: é\n".encode("latin-1")}, "SKILL.md:2: error: This is not UTF-8"),
        ({"../out.md": ""}, "leads out of its folder"),
        ({"notes.md/inner": ""}, "clashes with notes.md"),
        ({"big": bytes(reading.MAX_BYTES)}, "limit of 200 MB"),
        ({f"f{n}": "" for n in range(2000)}, "past the limit of 2,000"),
        (
            {"rules.yaml": "phases:\n  - name: a\n    confrim: true"},
            "rules.yaml:3: error: “confrim” is not a field here. Did you mean “confirm”?",
        ),
        ({"rules.yaml": "phases: [{name: a}, {name: a}]"}, "already named “a”"),
        ({"rules.yaml": "phases: [a]"}, "“phases” needs fields here"),
        ({"rules.yaml": "phases: [{name: a, collect: {type: text}}]"}, "not a valid JSON Schema"),
        ({"rules.yaml": "output: {template: note.md}"}, "Did you mean “notes.md”?"),
        ({"rules.yaml": "output: {checklist: notes.md}"}, "has 0 list items"),
        ({"rules.yaml": "- a"}, "It must be a mapping"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_or_enforced_is_refused_with_its_place(changed, message):
    assert message in refusal({**CLEAN, **changed})


PIECES = [
    "---\n",
    "name: ",
    "description: ",
    "phases:",
    "output:",
    "metadata:",
    "\n",
    "  - ",
    "a",
    ": ",
    "'",
    "[",
    "&a",
    "*a",
    "\x00",
    "#",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused(text):
    for changed in ({"SKILL.md": f"---\n{text}\n---\n"}, {"rules.yaml": text}):
        with contextlib.suppress(Refused):
            assert reading.read(encoded({**CLEAN, **changed}), "tax").skill.description


def test_editing_a_description_keeps_the_other_fields_as_typed():
    earlier = "---\nname: tax\ndescription: >\n  Old\n  words.\n# Mine\nmetadata:\n  version: 1.10\n---\nOld"
    assert manifest.write("tax", "Use when: asked", "New", earlier) == (
        "---\nname: tax\ndescription: 'Use when: asked'\n# Mine\nmetadata:\n  version: 1.10\n---\n\nNew\n"
    )


@pytest.mark.parametrize("pattern", patterns.PATTERNS)
def test_a_starter_draws_no_warning(pattern):
    assert reading.read(patterns.starter(pattern).files, pattern).warnings == []
