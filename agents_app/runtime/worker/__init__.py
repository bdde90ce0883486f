"""The worker, which leases sessions and runs their turns. Start reading at `worker.py`, then `runner.py`."""
