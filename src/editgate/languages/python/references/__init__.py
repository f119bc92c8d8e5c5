"""Broken references, wherever they are: suspected from the source, then settled by running."""
