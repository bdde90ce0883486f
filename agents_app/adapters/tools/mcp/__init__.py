"""MCP servers. Only `connections` imports the SDK, which takes a second, so it is loaded on first use."""
