"""Signing in, one's own account, and the People page."""
