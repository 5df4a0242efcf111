"""The MCP server: the commands, as tools. Only `server` imports the `mcp` package."""
