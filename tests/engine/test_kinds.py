"""The registry of the kinds of agent agrees with the team file."""

from typing import get_args

from agents_app.engine.agents import kinds
from agents_app.engine.team.spec import AgentSpec


def test_every_kind_that_a_team_file_can_name_is_registered_with_its_words():
    assert list(kinds.by_name()) == list(get_args(kinds.Kind))
    assert all(kind.label and kind.summary for kind in kinds.by_name().values())


def test_the_kinds_use_all_fields_of_an_agent_and_no_others():
    assert {field for kind in kinds.by_name().values() for field in kind.fields} == set(
        AgentSpec.model_fields
    )
