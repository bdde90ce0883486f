"""The pages of evals: sets and their cases, imports, runs and their results."""
