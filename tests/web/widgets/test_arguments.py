import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents_app.engine.team.builtin_tools import SET_STATE
from agents_app.engine.text import clean
from agents_app.web.widgets.arguments import ArgumentsForm

BOOKING = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": "<b>Where</b> to."},
        "nights": {"type": "integer", "minimum": 1, "default": 1},
        "cabin": {"$ref": "#/$defs/cabin"},
        "flexible": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "guests": {"type": "array", "items": {"type": "string"}},
        "contact": {"type": "object", "properties": {"email": {"type": "string"}}, "required": ["email"]},
        "legs": {"type": "array", "items": {"type": "object"}},
    },
    "required": ["city"],
    "$defs": {"cabin": {"enum": ["economy", 1]}},
}


def submit(schema, typed=None, arguments=None):
    """What a browser sends once `typed` has been entered in the fields with those labels."""
    shown = ArgumentsForm(schema, arguments=arguments)
    assert (typed or {}).keys() <= {field.label for field in shown}
    texts = {field.html_name: (typed or {}).get(field.label, field.value()) for field in shown}
    data = {name: text.replace("\r\n", "\n").replace("\n", "\r\n") for name, text in texts.items()}
    form = ArgumentsForm(schema, data, arguments=arguments)
    form.is_valid()
    return form


def test_each_control_gives_a_value_of_its_type():
    typed = {"city": "007\n", "nights": " 3 ", "cabin": "1", "flexible": "false", "guests": "Al\n\n Zoë "}
    form = submit(BOOKING, typed | {"contact › email": "a@example.com", "legs": '[{"n": 1}]'})
    assert form.arguments == {
        "city": "007\n",
        "nights": 3,
        "cabin": 1,
        "flexible": False,
        "guests": ["Al", "Zoë"],
        "contact": {"email": "a@example.com"},
        "legs": [{"n": 1}],
    }


def test_an_optional_field_that_is_empty_is_left_out():
    before = {"city": "Kyoto", "nights": 2, "contact": {"email": "a@example.com"}}
    form = submit(BOOKING, {"nights": "", "contact › email": ""}, before)
    assert (form.errors, form.arguments) == ({}, {"city": "Kyoto"})
    assert before["contact"] == {"email": "a@example.com"}


@pytest.mark.parametrize(
    ("label", "text", "message"),
    [
        ("city", " ", "This argument is required."),
        ("nights", "1,5", "“1,5” is not a number"),
        ("nights", "nan", "is not a number"),
        ("nights", "1.5", "is not of type 'integer'"),
        ("nights", "0", "less than the minimum of 1"),
        ("cabin", '"first"', "Choose one of these."),
        ("legs", "[{", "Line 1, column 3 is not valid JSON"),
        ("legs", "[1]", "is not of type 'object'"),
    ],
)
def test_a_mistake_is_shown_beside_its_field_and_what_was_typed_stays(label, text, message):
    form = submit(BOOKING, {"city": "Kyoto", label: text})
    assert list(form.errors) == [label]
    assert message in form.errors[label][0]
    assert form[label].value() == text


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(
    st.fixed_dictionaries(
        {"city": st.text()},
        optional={"guests": st.lists(st.text()), "flexible": st.none(), "odd/name": values, "": values},
    ).map(clean)
)
def test_editing_one_argument_leaves_the_others_exactly_as_they_were(arguments):
    form = submit(BOOKING, {"nights": "4"}, arguments)
    assert (form.errors, form.arguments) == ({}, {**arguments, "nights": 4})


@pytest.mark.parametrize(("text", "value"), [("Kyoto", "Kyoto"), ("3", 3), ('"3"', "3"), ('["a"]', ["a"])])
def test_a_value_of_any_type_is_json_where_it_reads_as_json(text, value):
    assert submit(SET_STATE.parameters, {"key": "k", "value": text}).arguments["value"] == value


def test_a_schema_without_fields_is_edited_as_json():
    assert submit({"type": "object"}, {"Arguments": '{"b": 2}'}, {"a": 1}).arguments == {"b": 2}
    assert "are an object" in str(submit({"type": "object"}, {"Arguments": "[]"}).errors)


def test_a_recursive_schema_ends_in_json():
    tree = {"type": "object", "properties": {"child": {"$ref": "#"}}}
    assert [field.label for field in ArgumentsForm(tree)] == ["child › child › child"]


def test_a_required_list_may_be_empty():
    assert submit({**BOOKING, "required": ["guests"]}).arguments == {"guests": []}


def test_text_from_a_schema_or_a_model_stays_text():
    schema = {"properties": {'"><i>': {"enum": ["<i>"]}, **BOOKING["properties"]}, "$defs": BOOKING["$defs"]}
    html = str(ArgumentsForm(schema, arguments={"city": "</textarea><i>"}))
    assert "&lt;b&gt;Where" in html
    assert "<b>" not in html
    assert "<i>" not in html


@pytest.mark.parametrize(
    ("description", "shown"),
    [("The city", "The city. Optional."), ("Where to?", "Where to? Optional."), ("", "Optional.")],
)
def test_a_description_ends_before_the_hint_begins(description, shown):
    [field] = ArgumentsForm({"properties": {"city": {"type": "string", "description": description}}})
    assert field.help_text == shown
