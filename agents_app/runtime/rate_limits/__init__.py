"""Making model calls wait for a concurrency cap or for a rate limit to pass."""
