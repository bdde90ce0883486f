"""Tools: the catalog that teams choose from, MCP servers, and running a team's tools."""
