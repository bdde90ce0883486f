"""What the Overview reads: figures over a period, problems by cause, and the sessions that are at work."""
