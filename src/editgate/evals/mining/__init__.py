"""Making cases from git history, proving them, and keeping a set in order."""
