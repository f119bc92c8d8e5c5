"""The gate as an agent's hook, and as an MCP tool.

A hook runs on every tool call, so nothing heavy is imported until there is something to check.
"""
