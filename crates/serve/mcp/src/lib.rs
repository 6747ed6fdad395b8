//! Serves the tools of a Toolyard plan over MCP.
