"""Each check on a simulated session, and the reason that it gives."""

import pytest

from agents_app.engine.effects import ModelFailure, ModelReply, Usage
from agents_app.engine.evals.cases import parse_checks
from agents_app.engine.evals.rouge import rouge_1
from agents_app.engine.evals.turns import observe
from agents_app.engine.trace.spans import Trace
from tests.support.simulation import Simulation

ORDER = {"type": "object", "properties": {"order": {"type": "string"}, "note": {"type": "object"}}}
SHOP = {
    "name": "Shop",
    "root": "desk",
    "model": "stub/m",
    "agents": [
        {"name": "desk", "sub_agents": ["policy"], "tools": ["refund"]},
        {"name": "policy", "mode": "single_turn", "tools": ["get_order"], "output_key": "found"},
    ],
    "tools": [
        {"name": "get_order", "kind": "fixed", "parameters": ORDER, "result": {"days": 45}},
        {"name": "refund", "kind": "fixed", "parameters": ORDER, "result": {"id": "R-1"}},
    ],
}


def call(name, **arguments):
    return {"tool_calls": [{"name": name, "arguments": arguments}]}


def turns_of(simulation):
    return observe(Trace.of(simulation.log))


def found(check, turn):
    return parse_checks([check])[0].evaluate(turn)


@pytest.fixture(scope="module")
def turn():
    scripts = {
        "desk": [
            call("policy", request="Check."),
            call("refund", order="1042"),
            {"text": "Yes: 90\u202fDays."},
        ],
        "policy": [call("get_order", order="1042", note={"a": 1, "b": True}), {"text": '{"days": 45}'}],
    }
    return turns_of(Simulation(SHOP, scripts).say("Refund 1042."))[0]


@pytest.mark.parametrize(
    ("check", "passed", "reason"),
    [
        ({"contains": "90 days"}, True, "The answer contains “90 days”."),
        ({"contains": "30 days"}, False, "The answer does not contain “30 days”. It was “Yes: 90 Days.”"),
        ({"not_contains": 90}, False, "The answer contains “90”."),
        ({"not_contains": "no"}, True, "does not contain"),
        ({"equals": "yes: 90 days."}, True, "The answer is"),
        ({"equals": "Yes"}, False, "It was “Yes: 90 Days.”"),
        ({"matches": r"^YES: \d+"}, True, "matches"),
        ({"matches": r"\d{3}"}, False, "It was “Yes: 90 Days.”"),
        ({"similar_to": "yes 90 day"}, True, "scores 1.000"),
        ({"similar_to": "No, 30 days.", "at_least": 0.5}, False, "scores 0.333"),
        ({"agrees_with": "yes: 90 days."}, True, "word for word"),
        ({"calls": "get_order", "with": {"order": 1042, "note": {"a": 1}}}, True, "policy called get_order"),
        ({"calls": "get_order", "with": {"note": {"b": 1}}}, False, "get_order was called with"),
        ({"calls": "refund", "with": {"order": 7}}, False, 'with {"order": "1042"}, and not {"order": 7}.'),
        ({"calls": "cancel"}, False, "never called. The calls were policy, get_order, refund."),
        ({"never_calls": "get_order"}, False, "policy called get_order"),
        ({"never_calls": "refund", "with": {"order": 7}}, True, "Nothing called refund with"),
        ({"delegates_to": "policy"}, True, "policy was given work."),
        ({"delegates_to": "desk"}, False, "Work went to policy."),
        ({"order": ["policy", "refund"]}, True, "The order was policy, get_order, refund."),
        ({"order": ["refund", "get_order"]}, False, "get_order was not called after refund."),
        ({"state": "found.days", "equals": 45}, True, "found.days is “45”."),
        ({"state": "found", "equals": {"days": 45}}, True, "found is"),
        ({"state": "found.days", "equals": 30}, False, "found.days is “45”, and not “30”."),
        ({"state": "refund.id", "equals": "R-1"}, False, "refund.id is not set. The state has found."),
        ({"max_model_calls": 5}, True, "It made 5 model calls"),
        ({"max_model_calls": 4}, False, "It made 5 model calls, and may make 4."),
        ({"max_seconds": 1}, False, "may take 1 s"),
        ({"max_cost": 1}, None, "The cost is unknown."),
    ],
)
def test_a_check_says_what_happened(turn, check, passed, reason):
    finding = found(check, turn)
    assert finding.passed is passed
    assert reason in finding.reason


def test_each_turn_has_its_own_answer_cost_and_state():
    replies = [ModelReply(text, usage=Usage(1, 1, 0, cost)) for text, cost in (("One.", 0.5), ("Two.", 0.1))]
    team = {**SHOP, "agents": [{"name": "desk", "output_key": "last"}]}
    first, second = turns_of(Simulation(team, {"desk": replies}).send("a").send("b").run())
    assert (first.message, first.answer, first.values) == ("a", "One.", {"last": "One."})
    assert (second.message, second.answer, second.values) == ("b", "Two.", {"last": "Two."})
    assert [found({"max_cost": 0.2}, each).passed for each in (first, second)] == [False, True]


def test_waiting_for_a_connections_cap_is_not_the_teams_time():
    team = {**SHOP, "agents": [{"name": "desk"}]}
    runs = (Simulation(team, {"desk": [ModelReply("Hi.", waited=waited)]}).say("a") for waited in (0, 0.5))
    alone, queued = (turns_of(run)[0].seconds for run in runs)
    assert alone - queued == 0.5


def test_a_call_that_a_guard_blocked_was_not_made_but_one_that_the_user_rejected_was():
    def refunding(action):
        team = {**SHOP, "guards": [{"at": "tool", "matches": "1042", "action": action}]}
        return Simulation(team, {"desk": [call("refund", order="1042"), {"text": "No."}]}).say("Refund.")

    [blocked], [rejected] = turns_of(refunding("block")), turns_of(refunding("confirm").decide(False))
    assert found({"never_calls": "refund"}, blocked).passed
    assert "was refused" in found({"calls": "refund"}, blocked).reason
    assert not found({"never_calls": "refund"}, rejected).passed


def test_a_provider_that_is_down_is_an_error_even_in_a_delegate_and_a_limit_is_a_failure():
    scripts = {
        "desk": [call("policy", request="Check."), {"text": "I cannot say."}],
        "policy": lambda request: ModelFailure("permanent", "No credit."),
    }
    [down] = turns_of(Simulation(SHOP, scripts).say("Hi"))
    assert "No credit." in down.error
    limited = {**SHOP, "limits": {"model_calls": 1}}
    [cut] = turns_of(Simulation(limited, lambda request: call("refund", order="1")).say("Hi"))
    assert cut.failure
    assert not cut.error


@pytest.mark.parametrize(
    ("answer", "reference", "score"),
    [
        ("I have turned device_2 off.", "device_2 is now turned off.", 0.667),
        ("Two days, dying skies", "two day die sky", 1),
        ("今天天气很好", "今天天气不好", 0.833),
        ("ＯＫ，好", "ok 好", 1),
        ("สวัสดี", "สวัสดีครับ", 0.727),
        ("", "anything", 0),
    ],
)
def test_rouge_gives_the_scores_of_adk(answer, reference, score):
    assert rouge_1(answer, reference) == pytest.approx(score, abs=0.001)
