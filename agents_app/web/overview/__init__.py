"""The Overview: what all teams, or one, are doing now and have done lately."""
