"""The skill registry, and how teams get their skills from it."""
