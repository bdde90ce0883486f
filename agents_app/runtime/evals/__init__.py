"""Evals.

- `sets.py` and `runs.py` have the commands, and `results.py` reads what a run found.
- `diagnoses.py` finds the cause of a failed session.
- `experiments.py` has what eval runs and diagnoses share: their attempts, cancelling, and following them.
- The workers run attempts with `worker/scheduler.py` and `worker/driver.py`.
"""
