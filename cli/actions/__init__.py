"""What several commands, the MCP tools and the Python API share."""
