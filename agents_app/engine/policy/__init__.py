"""Rules that the engine holds a model to: delegation policy, guards and hooks."""
