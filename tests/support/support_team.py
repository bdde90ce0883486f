"""A support team that has most of what the canvas can draw."""

from tests.support.teams import agent, schema, team, tool, workflow


def support_team(**fields):
    return team(
        workflow("flow", "sequential", "sorter", "route"),
        agent("sorter", output_key="kind"),
        agent("route", kind="switch", state_key="kind", cases={"order": "desk"}, default="research"),
        agent(
            "desk",
            sub_agents=["refunds", "policy"],
            guards=[{"at": "input", "matches": "password"}],
            delegation={"rules": {"policy": {"required": True}}},
        ),
        agent("refunds", "task", tools=["refund"]),
        agent("policy", "single_turn"),
        workflow("research", "sequential", "planner", "each", "review"),
        agent("planner", output_key="plan", output_schema=schema(topics={"type": "array"})),
        workflow("each", "for_each", "researcher", items="plan.topics", output_key="findings"),
        agent("researcher", tools=["fetch_url"]),
        workflow("review", "loop", "writer", "critic", max_iterations=3),
        agent("writer", output_key="draft"),
        agent("critic", tools=["exit_loop"]),
        tools=[tool("refund", require_confirmation=True), tool("fetch_url")],
        **{"name": "Support", "model": "openai/any", **fields},
    )
