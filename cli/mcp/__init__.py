"""The MCP server: the commands, as tools. Only `server` and `wire` import the `mcp` package."""
