import json

import jsonschema
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from agents_app.adapters.files import teams
from agents_app.adapters.files.issues import Refused
from agents_app.adapters.files.teams import json_schema, read_team, write_team
from agents_app.engine.text import clean, to_json
from agents_app.runtime.teams.examples import documents

TEAM = """\
name: Équipe
root: lead
agents:
  - name: lead
    instruction: |
      Plan the trip.
      Be brief.
    sub_agents: [helper]
  - name: helper
    description: Finds trains between two cities.
"""


def load(data):
    return teams.from_upload("team.yaml", data if isinstance(data, bytes) else data.encode()).check()


def refusal(data):
    with pytest.raises(Refused) as caught:
        load(data)
    return str(caught.value)


SAVED = {
    "with a byte-order mark": TEAM.encode("utf-8-sig"),
    "with CRLF": TEAM.replace("\n", "\r\n"),
    "as UTF-16": TEAM.encode("utf-16"),
    "as UTF-16 without a mark": TEAM.encode("utf-16-be"),
    "with document markers": f"---\n{TEAM}...\n",
    "in a Markdown fence": f"```yaml\n{TEAM}```\n",
    "with an empty field": TEAM + "    tools:\n",
    "with spaces around a name": TEAM.replace("root: lead", "root: ' lead '  "),
    "as JSON with tabs": json.dumps(read_team(TEAM).document, indent="\t"),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(data):
    spec, findings = load(data)
    assert (spec.document(), findings) == ({"format": 1, **read_team(TEAM).document}, [])
    assert (spec.name, spec.agents[0].instruction) == ("Équipe", "Plan the trip.\nBe brief.\n")


BROKEN = {
    "a misspelt field": (TEAM.replace("description", "descripton"), 10, "Did you mean “description”?"),
    "a misspelt name": (TEAM.replace("[helper]", "[helpr]"), 8, "Did you mean “helper”?"),
    "a missing field": (TEAM.replace("- name: helper", "- title: helper"), 9, "“name” is missing"),
    "a field given twice": (TEAM + "root: helper\n", 11, "here and on line 2"),
    "a tab": (TEAM.replace("    description", "\tdescription"), 10, "not tabs"),
    "a colon in plain text": (TEAM.replace("Finds", "Finds:"), 10, "in quotes"),
    "spaces on a first blank line": (TEAM.replace("|\n", "|\n     \n"), 7, "Remove the spaces"),
    "an open quote": (TEAM.replace("Équipe", '"Équipe'), 1, "not valid YAML"),
    "a no-break space": (TEAM.replace("root: ", "root:\xa0"), 2, "no-break space"),
    "a Python tag": (TEAM + "state: !!python/object:os.PathLike {}\n", 11, "is not supported"),
    "a second document": (f"{TEAM}---\n{TEAM}", 12, "second document"),
    "an older encoding": (TEAM.encode("cp1252"), 1, "Save the file as UTF-8"),
    "an error in a fence": (f"```\n{TEAM}bad: 1\n```", 12, "“bad” is not a field"),
    "a misspelt field in JSON": ('{"name": "T",\n"root": "a",\n"agnts": []}', 3, "Did you mean “agents”?"),
    "a last comma in JSON": ('{"name": "T",\n}', 2, "Remove the comma"),
    "a comment in JSON": ('{\n// mine\n"name": "T"}', 2, "JSON has no comments"),
    "NaN in JSON": ('{"state":\n{"x": NaN}}', 2, "NaN is not a number"),
    "a list": ("- a\n", 1, "must be a mapping"),
    "deep nesting": ("state: " + "[" * 100 + "]" * 100, 1, "nested more than 64"),
}


@pytest.mark.parametrize(("data", "line", "words"), BROKEN.values(), ids=BROKEN)
def test_an_error_is_reported_with_its_line_and_cause(data, line, words):
    message = refusal(data).splitlines()
    assert any(each.startswith(f"team.yaml:{line}: error: ") and words in each for each in message), message


def test_empty_and_oversized_files_are_refused():
    assert "The file is empty." in refusal("# nothing\n")
    assert "limit of 2 MB" in refusal(TEAM + "#" * 2_000_000)


def test_aliases_count_as_all_that_they_stand_for():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 10)]
    assert "more than 100,000 keys and values" in refusal("\n".join(["a0: &a0 x", *levels]))


def test_anchors_and_merges_are_read_and_an_alias_to_its_own_parent_is_refused():
    document = read_team("agents:\n- &a {name: 1.10, tools: , title: A}\n- {<<: *a, title: B}").document
    assert document == {"agents": [{"name": "1.10", "title": "A"}, {"name": "1.10", "title": "B"}]}
    assert "nested more than 64" in refusal("state: &a [*a]")
    assert "team.yaml:2: error: This is not valid YAML: found undefined alias" in refusal("name: a\nroot: *a")


def test_json_that_is_not_valid_yaml_is_read_with_its_lines():
    key = "k" * 2000
    source = read_team(f'{{"state"\n:\t{{"{key}":"\x7f\x85 \u2028\\ud83d\\ude00\\/",\n"<<":"NaN"}}}}')
    assert source.document == {"state": {key: "\x7f\x85 \u2028😀/", "<<": "NaN"}}
    assert source.line_of(("state", "<<")) == 3


def test_words_that_yaml_is_known_to_misread_stay_as_typed():
    document = read_team(
        "name: 1.10\nstate: {country: NO, day: 2030-05-06, at: 12:30, zip: 01234, n: 3, on: true}\n"
        "tools: [{headers: {X-Version: 1.10, X-Debug: true}}]"
    ).document
    assert document == {
        "name": "1.10",
        "state": {"country": "NO", "day": "2030-05-06", "at": "12:30", "zip": "01234", "n": 3, "on": True},
        "tools": [{"headers": {"X-Version": "1.10", "X-Debug": "true"}}],
    }


awkward = st.lists(
    st.sampled_from(
        [*" \t\n\r:#-'\"\\{[&*!|>%@`a1.é\x85\u2028\ufeff\x1a😀", "no", "null", "<<", "---", "```"]
    ),
    max_size=6,
).map("".join)
texts = awkward | st.text(max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(texts, values)
@example("", -(10**4000))
def test_what_is_written_reads_back_the_same_here_and_in_another_reader(instruction, value):
    document = clean({"agents": [{"instruction": instruction}], "state": {"z": 1, "a": value}})
    text = write_team(document)
    assert to_json(read_team(text.encode()).document) == to_json(document)
    assert YAML(typ="safe", pure=True).load(text) == document


def test_the_published_schema_takes_the_examples_and_catches_a_misspelt_field():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    validator = jsonschema.Draft202012Validator(json_schema())
    assert {validator.is_valid(shipped) for shipped in documents()} == {True}
    assert not validator.is_valid(read_team(TEAM.replace("description", "descripton")).document)
