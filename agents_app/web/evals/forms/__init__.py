"""The forms for checks, cases and runs."""
