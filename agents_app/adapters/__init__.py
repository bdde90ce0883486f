"""The outside world: models, tools and file formats. No Django."""
