"""Skills: their contents, what a model is told about them, and how their rules are enforced."""
