import json

import pytest

from agents_app.adapters.skills import patterns, reading
from agents_app.engine.effects import ModelFailure
from agents_app.engine.log import events
from agents_app.engine.skills import output_rules
from tests.support.simulation import Simulation
from tests.support.skills import carry, encoded, files
from tests.support.teams import DONE, agent, finish, say, team, use

TEMPLATE = {"t.md": "# Report on {topic}\n\n## Summary\n\n```\n# not a heading\n```\n\n## Next steps\n"}
WHOLE = "# Report on bees\n## Summary\nFine.\n## Next steps\nNone."
LOAD = use("load_skill", skill_name="report")


def report(*agents, **rules):
    skill = files("report", {"output": {"template": "t.md"}, **rules}, TEMPLATE)
    return team(*(agents or [agent("writer", skills=["report"])]), skills=[carry(skill)])


def error_in(rule, text, answer):
    return output_rules.validation_error(
        reading.read(encoded(files("s", {"output": {rule: "f.md"}}, {"f.md": text}))).skill, answer
    )


def test_an_answer_that_drops_a_section_goes_back_and_is_never_spoken():
    run = Simulation(report(), {"writer": [LOAD, say("# Report on bees\n## Summary"), say(WHOLE)]}).say("Go")
    assert "are missing: “Next steps”" in run.saw("writer")
    assert run.replies == [("writer", WHOLE)]


def test_it_fails_visibly_after_three_corrections_and_retry_is_checked_too():
    run = Simulation(report(), {"writer": [LOAD, *[say("No.")] * 5, say(WHOLE)]}).say("Go")
    assert (run.status, run.replies, len(run.requests["writer"])) == ("failed", [], 5)
    assert "“Summary”" in run.state.error
    assert run.retry().replies == [("writer", WHOLE)]


def test_only_the_answer_that_ends_a_job_is_checked():
    script = [say("Hello"), LOAD, say(WHOLE), say("Welcome"), LOAD, say("No."), say(WHOLE)]
    run = Simulation(report(), {"writer": script}).say("Hi").say("Report").say("Thanks").say("Another")
    assert [text for _, text in run.replies] == ["Hello", WHOLE, "Welcome", WHOLE]


def test_a_failed_job_does_not_hold_up_the_next_turn():
    run = Simulation(report(), {"writer": [LOAD, *[say("No.")] * 4, say("Fine.")]}).say("Go").say("Forget it")
    assert run.replies == [("writer", "Fine.")]


def test_the_message_after_a_provider_failure_goes_on_with_the_job():
    script = [LOAD, ModelFailure("permanent", "Key revoked."), say("No."), say(WHOLE)]
    run = Simulation(report(), {"writer": script}).say("Go").say("Try again")
    assert run.replies == [("writer", WHOLE)]


def test_questions_pass_until_the_last_phase():
    script = [LOAD, say("On what?"), use("complete_phase", skill_name="report"), say("No."), say(WHOLE)]
    run = (
        Simulation(report(phases=[{"name": "ask"}, {"name": "write"}]), {"writer": script})
        .say("Go")
        .say("Bees")
    )
    assert [text for _, text in run.replies] == ["On what?", WHOLE]


@pytest.mark.parametrize("phases", [[], [{"name": "write"}]])
def test_a_task_is_checked_on_what_it_hands_over(phases):
    document = report(
        agent("boss", sub_agents=["writer"]), agent("writer", "task", skills=["report"]), phases=phases
    )
    script = [LOAD, say("On what?"), finish(result="Bees"), finish(result=WHOLE)]
    run = (
        Simulation(document, {"boss": [use("writer", request="Go"), DONE], "writer": script})
        .say("Go")
        .say("Bees")
    )
    assert [event.refused_by for event in run.logged(events.CallFinished)] == [None, "skill", None]
    assert "Next steps" in run.saw("boss")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("### REPORT ON *bees*\n\n1. Summary:\n---\n\nSummary\n===\n## 2. Next steps (May)", None),
        (f"```markdown\n{WHOLE}\n```", None),
        (json.dumps({"page": WHOLE}), None),
        ("# Report on x\n## Next steps\n## Summary", "in this order"),
        ("# Report on x\nSummary, then\n## Next steps", "missing: “Summary”"),
        ("# Report on x\n## Summaryless\n## Next steps", "missing: “Summary”"),
        ("# Report on x\n```\n## Summary\n```\n## Next steps", "missing: “Summary”"),
    ],
)
def test_headings_are_matched_by_their_words(answer, expected):
    found = error_in("template", TEMPLATE["t.md"], answer)
    assert expected in found if expected else found is None


CHECKLIST = "# Checks\n- [ ] Tests pass\n  - all of them\n- **Secrets**: no keys in code\n- 命名清楚\n"


@pytest.mark.parametrize(
    ("answer", "unjudged"),
    [
        ("1. Tests pass: FAIL\n2. Secrets ✅\n3. 命名清楚：通过", []),
        ("| Tests pass | n/a |\n| Secrets | pass |\n### 命名清楚\n\nVerdict: fail", []),
        ({"Tests pass": True, "Secrets": {"verdict": "fail"}, "命名清楚": "pass"}, []),
        ([{"item": name, "verdict": "pass"} for name in ("tests pass", "Secrets")], ["命名清楚"]),
        ("- Tests pass\n- Secrets: no keys in code\n- 命名清楚: ok", ["Tests pass", "Secrets"]),
        ("Tests pass: yes. Secrets: fail. 命名清楚：通过", []),
        ("✅ Tests pass ❌ Secrets ✅ 命名清楚", []),
        ("I read Tests pass and Secrets. 命名清楚: ok", ["Tests pass", "Secrets"]),
        ("Secrets: fail, unlike Tests pass", ["Tests pass", "命名清楚"]),
        ([{"check": name, "verdict": "pass"} for name in ("tests pass", "Secrets")], ["命名清楚"]),
        ({"verdict": "fail", "items": [{"item": "Secrets", "verdict": "fail"}]}, ["Tests pass", "命名清楚"]),
        ("All pass.", ["Tests pass", "Secrets", "命名清楚"]),
    ],
)
def test_every_item_of_a_checklist_needs_a_verdict_of_its_own(answer, unjudged):
    found = error_in("checklist", CHECKLIST, answer) or ""
    assert [name for name in ("Tests pass", "Secrets", "命名清楚") if name in found] == unjudged


def test_a_review_needs_known_severities_and_a_score_in_range():
    skill = patterns.starter("reviewer")
    verdicts = [{"item": name, "verdict": "pass"} for name in ("Correctness", "Tests", "Secrets", "Names")]
    review = {"verdicts": verdicts, "findings": [{"severity": "info", "finding": "Tidy."}], "score": 9}
    assert output_rules.validation_error(skill, f"```json\n{json.dumps(review)}\n```") is None
    assert "greater than the maximum" in output_rules.validation_error(skill, {**review, "score": 11})
    assert "'meh' is not one of" in output_rules.validation_error(
        skill, {**review, "findings": [{"severity": "meh"}]}
    )
    assert "JSON alone" in output_rules.validation_error(skill, "Looks good.")
