"""The registry of skills, and how teams get theirs from it."""
