"""Chooses works for one cell. `selector.py` is the entry point, and `scan.py` the main loop."""
