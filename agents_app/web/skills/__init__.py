"""The Skills pages: the registry, the editor and trigger tests."""
