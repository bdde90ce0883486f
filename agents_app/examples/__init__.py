"""The example teams. Each folder has a team file, and the script that stands in for a model."""
