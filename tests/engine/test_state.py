import pytest

from agents_app.adapters.tools.builtins import set_state
from agents_app.engine.effects import ToolResult
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, team, tool, use


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("In {unit}, or {{unit}}.", "In °C, or °C."),
        ("[{missing?}] {missing}", "[] {missing}"),
        ('{"json": {"a": 1}} {}', '{"json": {"a": 1}} {}'),
        ("{trick}", "{unit}"),
        ("{trip}", '{"to": "東京"}'),
        ("{नाम} {{ชื่อ}} [{शहर?}]", "Ada Lek []"),
        ("{first name} {a:b} {last name} {or what?}", "Ada 1 {last name} {or what?}"),
        ("[{deleted?}] {deleted}", "[] null"),
        ("{now}", "Monday 2030-05-06 09:30 UTC"),
    ],
)
def test_placeholders_are_filled_in_one_pass(typed, sent):
    state = {"unit": "°C", "trick": "{unit}", "trip": {"to": "東京"}, "private": "UNNAMED"}
    state |= {"नाम": "Ada", "ชื่อ": "Lek", "first name": "Ada", "a:b": 1, "deleted": None}
    run = Simulation(team(agent("a", instruction=typed)), {"a": [DONE]}, state=state).say("Hi")
    assert run.requests["a"][0].system.startswith(f"{sent}\n")
    assert "UNNAMED" not in run.saw("a")


def test_a_temp_key_lasts_one_turn_and_is_dropped_from_a_starting_state():
    document = team(agent("a", instruction="[{temp:x?}]", tools=["note"]), tools=[tool("note")])
    run = Simulation(
        document,
        {"a": [use("note"), DONE, DONE]},
        state={"temp:x": "given"},
        run_tool=lambda _: ToolResult("ok", changes={"temp:x": "noted"}),
    )
    run.say("One").say("Two")
    assert [request.system.split("\n")[0] for request in run.requests["a"]] == ["[]", "[noted]", "[]"]


def test_a_model_can_set_a_key_in_a_script_with_vowel_signs():
    assert set_state("user:नाम", "Ada").changes == {"user:नाम": "Ada"}
