"""Telling other programs what happens in sessions."""
