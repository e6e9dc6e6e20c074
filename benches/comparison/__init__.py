"""The suites of `compare.py`, and its chart."""
