"""The teams that ship: a folder each, with its team file and the script that stands in for a model."""
