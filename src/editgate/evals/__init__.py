"""Eval sets: mine, curate, run, compare. `running/grade.py` says what passing means."""
