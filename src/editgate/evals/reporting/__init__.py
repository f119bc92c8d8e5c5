"""Figures, comparisons and reports from finished runs."""
