import pytest

from agents_app.engine.team.checks import check
from agents_app.web.teams import issues
from tests.support.teams import agent, team

GUARD = {"at": "input", "matches": "x", "action": "block", "argument": "city"}


@pytest.mark.parametrize(
    ("document", "code", "field", "path", "text"),
    [
        (
            team(agent("lead", sub_agents=["aide"])),
            "unknown_agent",
            "sub_agents",
            (),
            "There is no agent named “aide”.",
        ),
        (
            team(agent("lead", guards=[GUARD])),
            "invalid_guard",
            "guards",
            (0, "argument"),
            "Only a guard with `at: tool` has this.",
        ),
        (
            team(agent("lead"), guards=[GUARD]),
            "invalid_guard",
            "guards",
            (0, "argument"),
            "Only a guard with `at: tool` has this.",
        ),
        (
            team(agent("lead"), limits={"transfers": "many"}),
            "int_parsing",
            "transfers",
            (),
            "Must be a whole number, not “many”.",
        ),
    ],
)
def test_an_issue_is_placed_at_its_field_and_does_not_repeat_it(document, code, field, path, text):
    [issue] = check(document).errors
    assert (issue.code, issues.field_of(issue), issues.path_in_field(issue)) == (code, field, path)
    assert issues.text(issue) == text


def test_an_issue_with_a_tool_still_names_the_tool():
    [issue] = check(team(agent("lead"), tools=[{"name": "sky", "kind": "http", "url": "sky"}])).errors
    assert issues.summary(issue).startswith("Tools: tool “sky”, url: it must be a full address")
