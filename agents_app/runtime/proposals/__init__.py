"""Describe it: a model turns a sentence into a team, or into a change to one, for the user to accept."""
