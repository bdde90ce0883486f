"""The kinds of agent: a module for each, behind the registry in `kinds`."""
