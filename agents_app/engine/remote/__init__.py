"""Members that run elsewhere: hosted by a provider (`managed`) or at an A2A address (`a2a`)."""
