"""Running tools: HTTP, Python functions, MCP servers and the built-in ones."""
