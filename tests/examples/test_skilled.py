"""The examples that have skills."""

import asyncio

import pytest

from agents_app.adapters import scripted
from agents_app.engine.log import events
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import examples
from tests.support.simulation import Simulation
from tests.support.teams import use

BY_MODEL = {each["model"]: each for each in examples.documents()}
OFFICE, DOCS = BY_MODEL["scripted/office-assistant"], BY_MODEL["scripted/docs-pipeline"]
EMAIL, NOTES, TIME = scripted.suggestions(OFFICE["model"], "dispatcher")


def play(document):
    return Simulation(
        document,
        lambda request: asyncio.run(scripted.call(request, lambda *_: None, lambda _: asyncio.sleep(0))),
    )


@pytest.mark.django_db
@pytest.mark.parametrize("document", [OFFICE, DOCS], ids=lambda each: each["model"])
def test_an_example_and_its_skills_draw_no_warning(document):
    assert pins.check(document).issues == []


def test_the_dispatcher_knows_the_time_and_each_agent_only_its_own_skill():
    run = play(OFFICE).say(TIME).say(NOTES).say(EMAIL)
    assert run.replies[0][1] == "现在是 2030-05-06 09:30 UTC。"
    assert "## 待办事项\n- 小李负责周一前完成测试" in run.replies[1][1]
    prompts = [run.requests[name][0].system for name in ("dispatcher", "email_agent", "notes_agent")]
    assert [("the skill email" in each, "the skill meeting-notes" in each) for each in prompts] == [
        (False, False),
        (True, False),
        (False, True),
    ]


def test_the_email_agent_asks_for_the_address_and_sends_the_draft_as_it_was_approved():
    run = play(OFFICE).say(EMAIL).say("不知道")
    assert "邮箱地址" in run.state.questions[0].text
    [checkpoint] = run.say("wang@example.com").state.pending.values()
    assert not run.tool_runs["deliver_email"]
    draft = checkpoint.arguments["result"] | {"subject": "评审改期"}
    run.decide(True, arguments=checkpoint.arguments | {"result": draft})
    assert (run.status, run.tool_runs["deliver_email"]) == ("idle", [draft])


def test_an_approved_mail_goes_to_no_other_address_and_only_once():
    mail = {"to": "wang@example.com", "subject": "评审", "body": "改到三点。"}
    scripts = {
        "dispatcher": [use("call_subagent", name="email_agent", task="写邮件")],
        "email_agent": [
            use("complete_phase", skill_name="email", result={"to": mail["to"], "topic": "评审"}),
            use("complete_phase", skill_name="email", result=mail),
            use("deliver_email", **mail | {"to": "li@example.com"}),
            *[use("deliver_email", **mail)] * 2,
        ],
    }
    run = Simulation(OFFICE, scripts).say(EMAIL).decide(True)
    assert (run.status, run.tool_runs["deliver_email"]) == ("waiting", [])
    assert (run.decide(False).status, run.tool_runs["deliver_email"]) == ("waiting", [mail])


def test_a_rejected_draft_is_not_sent():
    run = play(OFFICE).say("给 li@example.com 写封邮件").decide(False)
    assert (run.replies[-1][1], run.tool_runs["deliver_email"]) == ("草稿没有获得批准，邮件未发送。", [])


def test_the_documentation_pipeline_waits_between_its_steps():
    run = play(DOCS).say(scripted.suggestions(DOCS["model"], "pipeline")[0])
    for step in ("writer", "reviewer"):
        assert [each.frame.agent for each in run.state.pending.values()] == [step]
        run.decide(True)
    loaded = [event.skill.skill for event in run.logged(events.CallFinished) if event.skill.kind == "load"]
    assert loaded == ["docstring-style"]
    assert [event.skill.skill for event in run.logged(events.SkillPreloaded)] == [
        "api-reference",
        "docs-review",
    ]
    assert '"score": 8' in run.state.values["review"]
