"""The bugs that got into a repository, and which rules would have stopped them."""
