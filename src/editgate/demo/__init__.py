"""`editgate demo`: scripted agents meet the real gate."""
