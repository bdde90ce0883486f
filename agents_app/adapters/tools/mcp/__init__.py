"""MCP servers. The SDK takes a second to import, so `client` loads the modules that need it on first use."""
