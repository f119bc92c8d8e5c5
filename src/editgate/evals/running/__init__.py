"""Putting cases to an agent, and grading its answers."""
