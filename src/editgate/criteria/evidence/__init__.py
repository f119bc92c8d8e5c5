"""Acceptance needs evidence: what was not seen to fail has not yet been seen to work."""
