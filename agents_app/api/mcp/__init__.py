"""Each published team as an MCP tool. `server` imports the SDK, so `views` loads it on first use."""
