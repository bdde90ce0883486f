"""The Agent Skills format: reading skills from folders and zips, writing them, and running their scripts."""
