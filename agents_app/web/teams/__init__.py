"""The list of teams, and the builder."""
