import pytest

from agents_app.models import Session


@pytest.mark.parametrize(
    ("fields", "yaml", "cause"),
    [
        ({"text": "  "}, None, "Type a message"),
        ({"text": "Hi"}, None, "No model has been chosen"),
        ({"text": "Hi", "agent": "ghost"}, None, "no longer an agent named “ghost”"),
        ({"text": "Hi"}, "name: [", "Fix the YAML first"),
        ({"text": "Hi"}, "{name: T, root: a, agents: [{name: a, tools: [x]}]}", "no tool named “x”"),
    ],
)
def test_a_trial_that_cannot_run_says_why_and_leaves_no_session(builder, fields, yaml, cause):
    if yaml:
        builder.type_yaml(yaml)
    assert cause in builder.post(builder.url("try"), fields).text
    assert not Session.objects.exists()
