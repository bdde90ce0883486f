"""Recordings of Google ADK 2.17.1, and the comparison with them.

Two differences are intended: task and single_turn agents are not offered a transfer, and what a
single_turn agent says goes to its caller and not to the person.
"""

import json
from pathlib import Path

PATHS = sorted((Path(__file__).parents[1] / "engine" / "scenarios").glob("*.json"))


class Scenario:
    def __init__(self, path):
        recording = json.loads(path.read_text())
        self.team, self.script, self.turns = recording["team"], recording["script"], recording["turns"]
        self.team["tools"] = [{"kind": "fixed", **tool} for tool in self.team.get("tools", [])]
        self.state, self.observed = recording.get("initial_state", {}), recording["observed"]
        self.modes = {agent["name"]: agent.get("mode") for agent in self.team["agents"]}

    def assert_matches(self, turn, requests, replies):
        """After `turn`: `requests` maps each agent to all it was sent so far, as (tool names, text)."""
        for name, mode in self.modes.items():
            expected = [c for c in self.observed["model_calls"] if c["agent"] == name and c["turn"] <= turn]
            assert len(requests[name]) == len(expected), name
            for (tools, text), call in zip(requests[name], expected, strict=True):
                assert set(tools) == set(call["tools"]) - ({"transfer_to_agent"} if mode else set())
                assert [marker for marker in call["sees"] + call["not_sees"] if marker in text] == call[
                    "sees"
                ]
        told = [
            r
            for r in self.observed["replies"]
            if r["turn"] <= turn and self.modes[r["author"]] != "single_turn"
        ]
        assert sorted(replies) == sorted((reply["author"], reply["text"]) for reply in told)
