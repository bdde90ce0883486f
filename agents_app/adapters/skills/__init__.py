"""Skills in the outside world: the Agent Skills format, folders and zips of it, and its scripts."""
