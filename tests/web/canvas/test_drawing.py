from itertools import combinations, pairwise

from django.template.loader import render_to_string
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_app.engine.agents import kinds
from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import TeamSpec
from agents_app.runtime.teams import positions
from agents_app.web import canvas
from agents_app.web.canvas import captions, layout, tree
from agents_app.web.canvas.shapes import Edge, Handle, Label, Plus
from tests.support import chance
from tests.support.support_team import support_team
from tests.support.teams import agent, team, tool, workflow

names = st.integers(0, 14).map("a{}".format)
texts = st.sampled_from(["", "x", "a very long title " * 10, "客户服务与退款处理专员" * 3])


@st.composite
def broken_teams(draw):
    """Drafts with cycles, missing and shared agents, empty workflows, and long text."""
    agents = [
        agent(
            f"a{index}",
            draw(st.sampled_from([None, "task"])),
            kind=draw(st.sampled_from([*kinds.by_name(), "llm", "llm"])),
            title=draw(texts),
            output_key=draw(texts),
            sub_agents=draw(st.lists(names, max_size=7)),
            agent_tools=draw(st.lists(names, max_size=1)),
            cases=draw(st.dictionaries(texts, names, max_size=2)),
            skip_unmatched=draw(st.booleans()),
        )
        for index in range(draw(st.integers(1, 12)))
    ]
    return team(*agents) | {"root": draw(names)}


def shapes_of(document):
    spec = TeamSpec.model_validate(document)
    trees = tree.forest(spec)
    words = captions.captions(spec, [node for top in trees for node in top.walk()])
    return list(layout.lay_out(spec, trees, words).flatten())


def draw(document, **options):
    return canvas.draw(TeamSpec.model_validate(document), **options)


def by_name(drawing):
    return {each.handle.agent: each for each in drawing.agents}


def overlap(one, other):
    across = one.x < other.x + other.width and other.x < one.x + one.width
    return across and one.y < other.y + other.height and other.y < one.y + one.height


@settings(max_examples=150, deadline=None)
@given(chance.teams() | broken_teams())
def test_each_agent_is_drawn_once_nothing_overlaps_and_no_line_crosses_a_card(document):
    shapes = shapes_of(document)
    handles = [shape for shape in shapes if isinstance(shape, Handle)]
    assert sorted(handle.agent for handle in handles) == sorted(each["name"] for each in document["agents"])
    for one, other in combinations(
        [shape for shape in shapes if isinstance(shape, Handle | Label | Plus)], 2
    ):
        assert not overlap(one, other), (one, other)
    for edge in (shape for shape in shapes if isinstance(shape, Edge)):
        for (x1, y1), (x2, y2) in pairwise(edge.points):
            line = Plus(min(x1, x2), min(y1, y2), abs(x1 - x2), abs(y1 - y2), [], False)
            assert not any(overlap(line, card) for card in handles if card.style == "card"), edge


@settings(max_examples=40, deadline=None)
@given(chance.teams())
def test_every_position_beside_a_card_has_one_plus(document):
    spec = TeamSpec.model_validate(document)
    drawn = [slot for shape in shapes_of(document) if isinstance(shape, Plus) for slot in shape.slots]
    assert len(drawn) == len(set(drawn))
    for slot in positions.slots(spec):
        holder = spec.callers.get(slot.anchor)
        is_between_delegates = slot.where == "after" and holder and not holder.is_workflow
        is_beside_a_sequence = (
            slot.where != "inside" and spec.agents_by_name[slot.anchor].kind == "sequential"
        )
        assert str(slot) in drawn or is_between_delegates or is_beside_a_sequence


def test_the_flow_is_drawn_in_order_with_its_cases_keys_and_marks():
    drawing = draw(support_team())
    agents = by_name(drawing)
    tops = [
        agents[name].handle.y for name in ("sorter", "route", "planner", "researcher", "writer", "critic")
    ]
    assert tops == sorted(set(tops))
    assert agents["desk"].handle.x < agents["sorter"].handle.x < agents["planner"].handle.x
    assert [label.text for label in drawing.labels] == [
        *("A message", "order", "delegates", "anything else", "findings", "The answer"),
    ]
    assert {name: "".join(agents[name].caption[:2]) for name in ("each", "review", "route")} == {
        "each": "For each of plan.topics, 4 at a time",
        "review": "Repeat, up to 3 rounds",
        "route": "Pick one by kind",
    }
    assert {
        name: agents[name].caption.note for name in ("sorter", "desk", "refunds", "policy", "critic")
    } == {
        "sorter": "picks a branch · writes kind",
        "desk": "leads · 1 guard",
        "refunds": "may ask you · refund, with approval",
        "policy": "answers once · required",
        "critic": "may end the loop",
    }
    assert [edge.follows for edge in drawing.edges if edge.classes == "back"] == ["review"]


def test_a_card_has_its_agents_name_and_says_more_than_a_model():
    drawing = draw(
        team(
            workflow("flow", "sequential", "plain", "told", "titled", "spelled_out", "armed", "pay"),
            agent("plain", description=""),
            agent("told", description="Checks\nthe sums."),
            agent("titled", title="客服", output_key="draft"),
            agent("spelled_out", title="Spelled out", require_confirmation=True),
            agent("armed", tools=["refund", "fetch_url"]),
            agent("pay", kind="tool", tool="refund"),
            tools=[tool("refund", require_confirmation=True)],
            model="openai/any",
        )
    )
    assert {each.caption.title: each.caption.note for each in drawing.agents[1:]} == {
        "plain": "shares the conversation",
        "told": "Checks the sums.",
        "titled": "客服 · writes draft",
        "spelled_out": "needs approval",
        "armed": "2 tools, 1 with approval",
        "pay": "runs refund · needs approval",
    }


def test_a_long_note_is_broken_between_its_facts():
    writer = agent(
        "writer", "single_turn", output_key="draft", require_confirmation=True, tools=["fetch_url"]
    )
    card = by_name(draw(team(agent("lead", sub_agents=["writer"]), writer)))["writer"].handle
    assert card.note.splitlines() == ["answers once · needs approval", "writes draft · fetch_url"]
    assert card.height == layout.CARD_HEIGHT + layout.LINE


def test_the_branch_for_anything_else_is_drawn_last():
    route = workflow("route", "switch", "rest", "bugs", cases={"bug": "bugs"}, default="rest")
    agents = by_name(draw(team(route, agent("rest"), agent("bugs"))))
    assert agents["bugs"].handle.x < agents["rest"].handle.x


def test_hand_overs_delegations_and_calls_are_told_apart():
    drawing = draw(
        team(
            agent("lead", sub_agents=["desk", "steps"]),
            agent("desk", agent_tools=["first"]),
            workflow("steps", "loop", "first", mode="single_turn", until={"key": "verdict", "equals": True}),
            agent("first"),
        )
    )
    assert [edge.follows for edge in drawing.edges if edge.classes == "transfer"] == ["desk"]
    assert {"hands over", "delegates", "↗ first"} < {label.text for label in drawing.labels}
    assert by_name(drawing)["steps"].caption.note == "answers once · until verdict is true"


def test_a_draft_with_errors_shows_them():
    document = team(
        workflow("flow", "sequential", "gone", "empty"), workflow("empty", "loop"), agent("stray")
    )
    drawing = draw(document, issues=check(document).issues)
    assert {"“gone” is missing", "No steps yet", "Nothing leads here"} < {
        each.text for each in drawing.labels
    }
    assert "has-error" in by_name(drawing)["empty"].classes
    assert "no agent named “gone”" in by_name(drawing)["flow"].description


def test_a_difference_marks_agents_and_draws_the_removed_ones_aside():
    changes = {"lead": "changed", "old": "removed"}
    drawing = draw(team(agent("lead")), changes=changes)
    assert {name: each.change for name, each in by_name(drawing).items()} == changes


def test_the_deepest_team_is_drawn_and_its_text_stays_text():
    chain = [workflow(f"a{n}", "loop", f"a{n + 1}") for n in range(199)]
    drawing = draw(team(*chain, agent("a199", title='<img src="x">')))
    html = render_to_string("canvas/canvas.html", {"drawing": drawing})
    assert (html.count("data-agent="), "<img" in html) == (200, False)
