import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_app.engine.effects import HookResult, ToolResult
from agents_app.engine.replay import forks
from agents_app.engine.replay.compare import align, first_divergence
from agents_app.engine.replay.facts import content_outline
from agents_app.engine.trace.spans import Trace
from tests.support.simulation import START, Simulation
from tests.support.teams import (
    DONE,
    agent,
    call,
    calls,
    finish,
    say,
    schema,
    team,
    tool,
    transfer,
    use,
    workflow,
)


def desk(instruction="Look it up."):
    return team(
        agent("lead", sub_agents=["checker", "booker", "greeter"]),
        agent("checker", "single_turn", instruction=instruction, tools=["look"]),
        agent("booker", "task", tools=["book"]),
        agent("greeter"),
        tools=[tool("look", schema(city="string")), tool("book", require_confirmation=True)],
    )


def checker(request):
    city = request.messages[0].text
    return (
        use("look", city=city)
        if len(request.messages) == 1
        else say(f"{city}: {request.messages[-1].calls[0].result}")
    )


def checking(*cities, document=None, sky="clear", answer="Done."):
    lead = [calls(*(call("checker", request=city) for city in cities)), say(answer)]
    run = Simulation(
        document or desk(), {"lead": lead, "checker": checker}, run_tool=lambda _: ToolResult(sky)
    )
    return run.say("Weather?")


def chatting(*messages, **options):
    run = Simulation(desk(), {"lead": lambda request: DONE}, **options)
    for message in messages:
        run.say(message)
    return run


def outlined(run):
    return content_outline(Trace.of(run.log))


def compare(a, b):
    return align(outlined(a), outlined(b))


def divergence(a, b):
    """The agent and the topic of the first divergence, and the first fact of each side."""
    pair = first_divergence(compare(a, b))
    difference = pair.differences[0]
    return (
        pair.node.agent,
        difference.topic.name,
        *(side[0].text if side else None for side in (difference.a, difference.b)),
    )


def requests(pairs, agent):
    return [
        (pair.a and pair.a.request, pair.b and pair.b.request) for pair in pairs if pair.node.agent == agent
    ]


def test_delegations_made_in_another_order_are_paired_by_request_and_do_not_diverge():
    pairs = compare(checking("Tokyo", "Kyoto"), checking("Kyoto", "Tokyo"))
    assert [(pair.depth, pair.node.agent) for pair in pairs] == [
        (0, ""),
        (1, "lead"),
        (2, "checker"),
        (2, "checker"),
    ]
    assert requests(pairs, "checker") == [("Tokyo", "Tokyo"), ("Kyoto", "Kyoto")]
    assert first_divergence(pairs) is None


def test_tool_results_that_arrive_in_another_order_do_not_diverge():
    def run(pick):
        script = [calls(call("look", city="a"), call("look", city="b")), DONE]
        run = (
            Simulation(team(agent("a", tools=["look"]), tools=desk()["tools"]), {"a": script})
            .send("Go")
            .perform()
        )
        return run.perform(pick(run.state.in_flight)).run()

    assert first_divergence(compare(run(min), run(max))) is None


def test_other_delegations_are_paired_by_agent_and_the_rest_stand_alone():
    pairs = compare(checking("Tokyo", "Kyoto"), checking("Oslo", "Tokyo", "Rome"))
    assert requests(pairs, "checker") == [("Tokyo", "Tokyo"), ("Kyoto", "Oslo"), (None, "Rome")]
    assert [pair.differs for pair in pairs] == [False, True, False, True, True]


def test_the_first_divergence_is_the_cause_in_the_delegate_and_not_the_effect_in_its_caller():
    a, b = checking("Tokyo", answer="Go."), checking("Tokyo", sky="rain", answer="Stay.")
    assert divergence(a, b) == (
        "checker",
        "Tool results",
        'look(city: "Tokyo") → "clear"',
        'look(city: "Tokyo") → "rain"',
    )
    assert [each.topic.name for pair in compare(a, b) for each in pair.differences] == [
        "Said",
        "Tool results",
        "Said",
    ]


def test_a_changed_instruction_comes_before_what_it_led_to():
    agent, topic, before, after = divergence(
        checking("Tokyo"), checking("Tokyo", document=desk("Guess."), sky="rain")
    )
    assert (agent, topic, "Look it up." in before, "Guess." in after) == ("checker", "Prompt", True, True)


def test_a_transfer_on_one_side_diverges_at_the_reply_that_made_it():
    moved = Simulation(desk(), {"lead": [transfer("greeter")], "greeter": [DONE]}).say("Hi")
    assert divergence(chatting("Hi"), moved) == ("lead", "Said", "Done.", None)
    assert [(pair.node.agent, bool(pair.a)) for pair in compare(chatting("Hi"), moved)][-1] == (
        "greeter",
        False,
    )


def test_what_the_user_answered_and_decided_is_compared():
    def booking(answer, approve, **details):
        scripts = {
            "lead": [use("booker", request="x"), DONE],
            "booker": [say("Cabin?"), use("book"), finish(result="r")],
        }
        return Simulation(desk(), scripts).say("Book").say(answer).decide(approve, **details)

    assert divergence(booking("Economy", True), booking("First", True)) == (
        "booker",
        "You said",
        "Economy",
        "First",
    )
    assert divergence(booking("First", True), booking("First", False, reason="Too dear.")) == (
        "booker",
        "You decided",
        "approved",
        "rejected: Too dear.",
    )


def watched(hook=None, cities=("Paris",), **rules):
    document = team(agent("lead", tools=["look"], **rules), tools=desk()["tools"][:1])
    script = [calls(*(call("look", city=city) for city in cities)), say("Wet.")]
    return Simulation(document, {"lead": script}, hooks={"audit": hook}).send("How is Paris?")


@pytest.mark.parametrize(
    ("at", "action", "text"),
    [
        ("input", "block", "blocked the message: No."),
        ("input", "redact", "redacted part of what it was sent"),
        ("input", "confirm", "asked you: No.\n\nHow is Paris?"),
        ("output", "block", "blocked the reply"),
        ("output", "redact", "redacted part of the reply"),
        ("output", "confirm", "asked you: No.\n\nWet."),
        ("tool", "block", "blocked the call to look"),
        ("tool", "redact", "redacted part of the arguments of look"),
        ("tool", "confirm", "asked you about look: No."),
    ],
)
def test_what_a_guard_did_is_the_first_divergence(at, action, text):
    guard = {"at": at, "matches": "Paris|Wet", "action": action, "message": "No."}
    assert divergence(watched().run(), watched(guards=[guard]).run()) == ("lead", "Guards", None, text)


@pytest.mark.parametrize(
    ("point", "outcome", "text"),
    [
        ("before_model", HookResult(error="Shut.", refused=True), "audit at before_model refused: Shut."),
        ("after_model", "Dry.", 'audit at after_model gave "Dry."'),
        ("before_tool", {"city": "Oslo"}, 'audit at before_tool of look gave {"city": "Oslo"}'),
        ("after_tool", HookResult(error="Broke."), "audit at after_tool of look failed: Broke."),
    ],
)
def test_what_a_hook_did_is_the_first_divergence(point, outcome, text):
    hooked = watched(lambda _: outcome, hooks={point: "audit"}).run()
    assert divergence(watched().run(), hooked) == ("lead", "Hooks", None, text)


def test_guards_and_hooks_that_let_everything_pass_are_no_difference():
    rules = {"guards": [{"at": "input", "matches": "Oslo"}], "hooks": {"before_tool": "audit"}}
    assert first_divergence(compare(watched().run(), watched(lambda _: None, **rules).run())) is None


def test_hooks_that_return_in_another_order_do_not_diverge():
    def run(pick):
        run = watched(lambda given: given["arguments"], "ab", hooks={"before_tool": "audit"}).perform()
        return run.perform(pick(run.state.in_flight)).run()

    assert first_divergence(compare(run(min), run(max))) is None


def test_a_fork_includes_the_time_that_it_took_over():
    origin = checking("Tokyo")
    plan = forks.plan("origin", origin.log, origin.team, origin.team, len(origin.log) + 1, None, START)
    assert outlined(Simulation(desk(), {}, log=plan.entries)).seconds == outlined(origin).seconds > 0


def test_a_different_starting_state_is_the_first_divergence():
    assert divergence(chatting("Hi"), chatting("Hi", state={"unit": "F"})) == (
        "",
        "State given",
        "",
        'unit: "F"',
    )


def test_the_order_of_steps_counts_only_where_they_run_in_order():
    def run(kind, *steps):
        return Simulation(team(workflow("flow", kind, *steps), agent("a"), agent("b")), lambda _: DONE).say(
            "Go"
        )

    assert divergence(run("sequential", "a", "b"), run("sequential", "b", "a")) == ("flow", "Steps", "a", "b")
    assert first_divergence(compare(run("parallel", "a", "b"), run("parallel", "b", "a"))) is None


def test_an_extra_turn_does_not_shift_those_after_it():
    pairs = compare(chatting("one", "three"), chatting("one", "two", "three"))
    assert requests(pairs, "") == [("one", "one"), (None, "two"), ("three", "three")]
    assert first_divergence(pairs).turn == 2


def test_time_and_tokens_are_each_agent_runs_own_and_add_up():
    side = outlined(checking("Tokyo"))
    [lead] = side.turns[0].children
    assert (lead.seconds, lead.children[0].seconds) == (2, 3)  # A simulated event takes a second.
    assert (lead.usage.input_tokens, side.usage.input_tokens, side.usage.model_calls) == (20, 40, 4)


@settings(max_examples=30)
@given(*[st.lists(st.sampled_from("abc"), max_size=4)] * 2)
def test_every_turn_appears_once_and_only_equal_sessions_do_not_diverge(ours, theirs):
    pairs = compare(chatting(*ours), chatting(*theirs))
    assert [a for a, _ in requests(pairs, "") if a] == ours
    assert [b for _, b in requests(pairs, "") if b] == theirs
    assert (first_divergence(pairs) is None) == (ours == theirs)
