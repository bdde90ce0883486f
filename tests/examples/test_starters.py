"""The starter of each pattern keeps what the New skill page says of it, against a model that does not."""

from agents_app.adapters.skills import embedded, patterns
from tests.support.simulation import Simulation
from tests.support.teams import agent, say, schema, team, tool, use

MAIL = {"to": "all@example.com", "subject": "Version 2", "body": "It is out."}
SEND = tool("send_email", schema(to="string", subject="string", body="string"))


def start(pattern, *script):
    pin = embedded.embed(patterns.starter(pattern)).model_dump()
    document = team(agent("clerk", skills=[pattern], tools=["send_email"]), tools=[SEND], skills=[pin])
    return Simulation(document, {"clerk": list(script)}).say("Go")


def replies(run):
    return [text for _, text in run.replies]


def test_the_generator_asks_a_question_and_is_then_held_to_its_template():
    report = "# Bees\n## Summary\n## Progress\n## Risks\n## Next steps"
    run = start("generator", use("ask_user", question="Which project?"), say("All is well."), say(report))
    assert replies(run.say("Bees")) == ["Which project?", report]


def test_the_reviewer_cannot_answer_without_its_verdicts():
    run = start("reviewer", say("Looks good."), use("ask_user", question="Which change?"))
    assert replies(run) == ["Which change?"]


def test_the_interview_cannot_be_skipped():
    answers = {"goal": "Honey", "audience": "Us", "deadline": "May"}
    run = start(
        "inversion",
        say("Here is a plan."),
        use("complete_phase", skill_name="inversion", result={"goal": "Honey"}),
        use("ask_user", question="For whom, and when?"),
        use("complete_phase", skill_name="inversion", result=answers),
        say("The plan."),
    )
    assert replies(run.say("Us, in May")) == ["For whom, and when?", "The plan."]


def test_the_pipeline_sends_only_what_was_approved():
    run = start(
        "pipeline",
        use("complete_phase", skill_name="pipeline", result="Three things."),
        use("complete_phase", skill_name="pipeline", result=MAIL),
        use("send_email", **MAIL | {"body": "It is late."}),
        use("send_email", **MAIL),
        say("Sent."),
    )
    assert run.decide(True).tool_runs["send_email"] == []
    assert (run.decide(False).status, run.tool_runs["send_email"]) == ("idle", [MAIL])
