"""Backing up an installation to a zip file, and restoring it."""
