import re

import pytest
from django.urls import reverse

from agents_app.engine.team.spec import Delegation, Guard, Hooks, Rule
from agents_app.runtime.teams import edits
from agents_app.web.labels import HOOK_POINTS
from agents_app.web.teams.forms.policy import GuardGroup, PolicyGroup, RuleGroup
from tests.support.session_pages import text_of
from tests.support.teams import agent, team, tool

HOOKS = '''
from agents_app.toolkit import hook

@hook("before_tool")
def careful(context):
    """Looks twice."""
'''
WATCH = {"at": "tool", "tool": "scout", "matches": "secret"}


def supervised():
    rules = {"clerk": {"required": True}, "scout": {"append": "Be brief."}}
    return team(
        agent("lead", sub_agents=["scout", "clerk"], delegation={"rules": rules}, guards=[WATCH]),
        agent("scout", "single_turn"),
        agent("clerk", "task", tools=["look"]),
        tools=[tool("look")],
        guards=[WATCH],
        model="scripted/weather-desk",
    )


@pytest.fixture
def builder(open_builder):
    return open_builder(supervised())


def rows(*guards):
    blank = dict.fromkeys(GuardGroup.base_fields, "") | {"at": "input", "action": "block"}
    return {"field": "guards"} | {f"guards-{name}": [(blank | g)[name] for g in guards] for name in blank}


def policy(**typed):
    named = {f"delegation-{name}": value for name, value in typed.items()}
    return {"field": "delegation", "delegation-style": "named", **named}


def rule(**typed):
    named = {f"rule-lead-{name}": value for name, value in typed.items()}
    return {"field": "rule", "rule-caller": "lead", "rule-lead-memory": "none", **named}


def inputs(html, name):
    """Each input of that name, with its label and its issues."""
    shown = re.sub("(?s)<template>.*?</template>", "", html)
    return re.findall(rf'(?s)<div class="input is-{name}">.*?</div>', shown)


def test_every_setting_has_an_input():
    assert RuleGroup.base_fields.keys() == Rule.model_fields.keys()
    assert GuardGroup.base_fields.keys() == Guard.model_fields.keys()
    assert HOOK_POINTS.keys() == Hooks.model_fields.keys()
    assert {*PolicyGroup.base_fields, "rules"} == Delegation.model_fields.keys()


def test_a_policy_is_saved_without_its_defaults(builder):
    builder.post(builder.url_for("scout", "agent", "rule"), rule(context="4", deny="on"))
    builder.post(builder.url_for("clerk", "agent", "rule"), rule())
    builder.post(builder.url_for("lead", "agent", "delegation"), policy(max_per_turn=" 0"))
    saved = builder.draft.document()["agents"][0]["delegation"]
    assert saved == {"max_per_turn": 0, "rules": {"scout": {"context": 4, "deny": True}}}


def test_saving_a_policy_as_it_stands_changes_nothing(builder):
    builder.post(builder.url_for("clerk", "agent", "rule"), rule(required="on"))
    assert "v1, no changes" in builder.post(builder.url_for("lead", "agent", "delegation"), policy()).text


def test_a_number_that_does_not_fit_is_kept_beside_its_error(builder):
    address = builder.url_for("scout", "agent", "rule")
    builder.post(address, rule(max_steps="many", append="Kept too."))
    [steps], [context] = inputs(html := builder.get(address), "max_steps"), inputs(html, "context")
    assert 'value="many"' in steps
    assert ("whole number" in context, "whole number" in steps) == (False, True)
    assert "Kept too." in html
    assert builder.spec_of("lead").delegation.rule("scout").append == "Be brief."


def test_a_rule_that_cannot_work_is_reported_in_both_forms(builder):
    html = builder.post(builder.url_for("clerk", "agent", "rule"), rule(required="on", deny="on")).text
    for page in (html, builder.get(builder.url_for("lead", "agent", "role"))):
        assert "cannot be both required and denied" in page.split('class="folds"')[1]


def test_each_caller_of_a_shared_agent_has_its_own_rule(builder):
    builder.set("clerk", "agent_tools", ["scout"])
    typed = rule(append="Be brief.") | {"rule-caller": ["lead", "clerk"], "rule-clerk-memory": "user"}
    html = builder.post(builder.url_for("scout", "agent", "rule"), typed).text
    assert "Rules that lead and clerk set for it" in html
    assert builder.spec_of("lead").delegation.rule("scout") == Rule(append="Be brief.")
    assert builder.spec_of("clerk").delegation.rule("scout") == Rule(memory="user")


def test_a_rule_for_what_is_no_longer_a_delegate_is_shown_until_it_is_removed(builder):
    builder.set("clerk", "mode", "chat")
    address = builder.url_for("lead", "agent", "delegation")
    builder.post(address, policy(former="clerk", max_per_turn="2"))
    assert "Remove the rule There is a rule for “clerk”, which is not" in text_of(builder.get(address))
    builder.post(address, policy())
    assert not builder.draft.report.errors
    assert list(builder.spec_of("lead").delegation.rules) == ["scout"]


@pytest.mark.parametrize("whose", ["agent", "team"])
def test_a_bad_pattern_is_reported_in_its_own_row(builder, whose):
    address = builder.url("settings") if whose == "team" else builder.url_for("lead", "agent", "guards")
    html = builder.post(address, rows({"matches": " a+ \r\n", "tool": "scout"}, {"matches": "(?=b)"})).text
    good, bad = inputs(html, "matches")
    assert ("no look-around" in good, "no look-around" in bad) == (False, True)
    owner = builder.draft.spec if whose == "team" else builder.spec_of("lead")
    assert owner.guards[0] == Guard(at="input", matches=" a+ ")


def test_a_guard_without_a_pattern_waits_for_one(builder):
    html = builder.post(builder.url_for("lead", "agent", "guards"), rows(WATCH, {})).text
    assert "Give it a pattern" in inputs(html, "matches")[1]
    assert builder.spec_of("lead").guards == [Guard(**WATCH)]


def test_guards_are_tried_on_a_text_as_they_are_typed(db, client):
    typed = rows(
        {"matches": r"X\d+", "action": "redact"},
        {"matches": "(?i)PASS", "message": "No."},
        {"matches": "visa"},
        {"matches": "("},
    )
    html = client.post(reverse("teams:try_guards"), typed | {"sample": "<b>Pass X12"}).text
    assert text_of(html) == (
        "Guard 1 redacts it: <b>Pass [redacted] Guard 2 blocks it: No. "
        "Guard 3 lets it pass. Guard 4 has an error."
    )
    assert "too long" in client.post(reverse("teams:try_guards"), typed | {"sample": "x" * 20_001}).text


def test_rules_and_guards_follow_a_rename_and_go_with_their_agent(builder):
    builder.set("scout", "name", "ranger")
    spec, lead = builder.draft.spec, builder.spec_of("lead")
    assert list(lead.delegation.rules) == ["clerk", "ranger"]
    assert [guard.tool for guard in (*spec.guards, *lead.guards)] == ["ranger", "ranger"]
    builder.post(builder.url_for("ranger", "remove"))
    spec, lead = builder.draft.spec, builder.spec_of("lead")
    assert (list(lead.delegation.rules), spec.guards, lead.guards) == (["clerk"], [], [])


def test_an_agent_is_tried_alone_without_the_guards_on_what_it_cannot_call():
    document = supervised() | {"guards": [WATCH, WATCH | {"tool": "look"}, {"at": "input", "matches": "x"}]}
    assert [guard.get("tool") for guard in edits.alone(document, "clerk")["guards"]] == ["look", None]


def test_the_prompt_is_shown_as_a_guard_leaves_it_and_the_diff_spells_guards_out(builder):
    builder.set("lead", "instruction", "The code is X12.")
    address = builder.url_for("lead", "agent", "guards")
    html = builder.post(address, rows({"matches": "X12", "action": "redact"})).text
    assert "The code is [redacted]." in html
    assert "you must delegate to clerk" in html
    assert "action: redact" in re.sub("</?ins>|<del>.*?</del>", "", builder.get(builder.url("versions")))


def test_a_hook_is_chosen_from_the_servers_and_a_missing_one_stops_the_team(builder, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    (tmp_path / "tools").mkdir()
    (file := tmp_path / "tools" / "mine.py").write_text(HOOKS)
    assert "careful Before a tool call tools/mine.py Looks twice." in text_of(builder.get("/tools/"))
    address = builder.url_for("clerk", "agent", "guards")
    html = builder.post(address, {"field": "hooks", "hooks-before_tool": "careful"}).text
    assert builder.spec_of("clerk").hooks.before_tool == "careful"
    assert "Looks twice." in inputs(html, "before_tool")[0]
    assert "cannot run yet" not in html

    file.unlink()
    html = builder.get(address)
    assert '"careful" selected' in inputs(html, "before_tool")[0]
    assert "careful (missing)" in inputs(html, "before_tool")[0]
    assert "It cannot run yet. It lacks the hook “careful”." in text_of(html)
    assert text_of(html).count("no hook named “careful”") == 1
