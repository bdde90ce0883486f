"""Agents that run elsewhere. `exchange` is what the protocols share; `managed` and `a2a` speak one each."""
