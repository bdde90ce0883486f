"""Skills: what one holds, what an agent is told of it, and how its rules are enforced."""
