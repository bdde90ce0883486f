"""Who may approve a checkpoint that unlocks a limited tool."""

import pytest

from agents_app.engine.commands import Forbidden
from agents_app.models import Caller, Tool
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from tests.support.skills import carry, files
from tests.support.teams import agent, team, tool, use

pytestmark = pytest.mark.django_db(transaction=True)

PHASES = [
    {"name": "plan", "confirm": True},
    {"name": "draft", "confirm": True},
    {"name": "act", "tools": ["pay"]},
]
COMPLETE = use("complete_phase", skill_name="bills")


def test_only_someone_who_may_use_a_tool_approves_the_checkpoint_that_unlocks_it(office, ada, bo):
    clerk, skill = agent("clerk", tools=["pay"], skills=["bills"]), carry(files("bills", {"phases": PHASES}))
    version = repository.store(team(clerk, tools=[tool("pay")], skills=[skill], model="openai/unused"))
    Tool.objects.filter(name="pay").update(is_limited=True)
    Tool.objects.get(name="pay").people.set([ada])
    session = commands.start(version, by=Caller(ada))
    office.say(session, ada, COMPLETE)

    assert office.decide(session, bo, COMPLETE).status == "waiting"  # The first checkpoint unlocks nothing.
    with pytest.raises(Forbidden, match="pay is limited to certain people"):
        office.decide(session, bo)
    assert office.decide(session, bo, COMPLETE, approve=False).status == "waiting"
    assert office.decide(session, ada, use("pay")).status == "idle"
