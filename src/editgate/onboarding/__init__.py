"""`editgate init` and `editgate doctor`: a first policy, and whether it works."""
