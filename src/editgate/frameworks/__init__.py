"""Adapters for agent frameworks' tool loops. Each module needs the extra of the same name."""
