"""What the inspector says of a model call's tokens."""

import pytest

from agents_app.adapters.llm.private import CACHE_WRITE_TOKENS
from agents_app.engine.effects import ModelReply, Usage
from agents_app.web.figures import token_usage
from tests.support.simulation import Simulation
from tests.support.teams import agent, team


@pytest.mark.parametrize(
    ("usage", "words"),
    [
        (Usage(1310, 42, 1024), "1,310 in (78% cached), 42 out"),
        (Usage(1310, 42), "1,310 in, 42 out"),
        (Usage(1000, 1, 999), "1,000 in (99% cached), 1 out"),
        (Usage(1000, 1, 1), "1,000 in (<1% cached), 1 out"),
    ],
)
def test_the_cached_share_is_named_where_there_is_one(usage, words):
    assert token_usage(usage) == words


def test_the_inspector_shows_what_was_read_from_the_cache_and_written_to_it(show):
    reply = ModelReply("Hi.", usage=Usage(1310, 42, 1024), private={CACHE_WRITE_TOKENS: 280})
    page = show(Simulation(team(agent("lead")), {"lead": [reply]}).say("Hello."))
    assert "1,310 in (78% cached), 42 out" in page.read("inspector")
    assert "of them cached 1,024 1,024 1,024 written to cache 280" in page.read("inspector", tab="cost")
