"""Evals: cases, what happened in their turns, the checks on that, and the statistics over many runs."""
