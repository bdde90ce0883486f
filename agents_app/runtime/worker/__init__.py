"""The worker: it leases sessions and runs their turns."""
