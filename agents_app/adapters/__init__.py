"""Adapters to models, tools, remote agents and file formats. Nothing here imports Django."""
