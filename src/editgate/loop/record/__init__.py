"""What is stored about a task, and who is told."""
