"""Help with state keys: following one that was renamed, and getting a list for a for_each."""

from html import unescape

from tests.support.teams import agent, schema, team, tool, workflow


def offer_in(html):
    """The address of the button that makes readers follow a key."""
    return next((unescape(part) for part in html.split('"') if "/keys/follow/" in part), None)


def test_every_reader_of_a_renamed_key_can_follow_it_in_one_step(open_builder):
    builder = open_builder(
        team(
            workflow("flow", "sequential", "planner", "each", "route", "again"),
            agent("planner", output_key="plan", instruction="Use {plans?}."),
            workflow("each", "for_each", "look_up", items="plan.topics"),
            agent("look_up", kind="tool", tool="look", arguments={"q": ["{plan.topics.0}", 1]}),
            agent("route", kind="switch", state_key="plan.kind", cases={"a": "first"}),
            agent("first", instruction="A plan: {plan}, {{plan.kind?}}, {plans}."),
            workflow(
                "again", "loop", "last", max_iterations=2, until={"key": "plan", "equals": 1}, result="plan"
            ),
            agent("last"),
            tools=[tool("look")],
            state={"plans": ""},
        )
    )
    assert offer_in(builder.get(builder.url_for("planner", "agent", "data"))) is None
    offer = offer_in(builder.set("planner", "output_key", "idea"))
    broken = builder.draft.document()

    html = builder.post(offer).text
    assert "Changed plan to idea in 5 agents." in html
    assert not builder.draft.issues()
    assert builder.spec_of("first").instruction == "A plan: {idea}, {{idea.kind?}}, {plans}."
    assert builder.spec_of("look_up").arguments == {"q": ["{idea.topics.0}", 1]}
    assert offer_in(builder.get(builder.url_for("planner", "agent", "data"))) is None
    builder.post(builder.url("undo"))
    assert builder.draft.document() == broken


def test_readers_can_follow_a_key_of_the_starting_state_but_only_while_theirs_is_unset(open_builder):
    builder = open_builder(team(agent("lead", instruction="In {town}, {today}."), state={"city": "Oslo"}))
    offer = offer_in(builder.get(builder.url("settings")))
    builder.set("lead", "output_key", "town")
    builder.post(offer)
    assert builder.spec_of("lead").instruction == "In {town}, {today}."
    builder.post(builder.url("undo"))
    builder.post(offer)
    assert builder.spec_of("lead").instruction == "In {city}, {today}."


def test_a_for_each_says_how_to_get_a_list_until_there_is_one(open_builder):
    def pages(**planner):
        builder = open_builder(
            team(
                workflow("flow", "sequential", "planner", "each"),
                agent("planner", output_key="plan", **planner),
                workflow("each", "for_each", "worker", items="plan", output_key="found"),
                agent("worker"),
            )
        )
        return builder.get(builder.url_for("each", "agent", "role"))

    assert "No agent is set to return a list" in pages()
    assert "No agent is set to return a list" not in pages(output_schema=schema(topics={"type": "array"}))
