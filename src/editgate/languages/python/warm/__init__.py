"""The warm pytest runner, and the map of which tests a change can reach."""
