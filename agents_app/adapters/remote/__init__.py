"""Agents that run elsewhere. `managed` and `a2a` speak a protocol each, and share `exchange` and `texts`."""
