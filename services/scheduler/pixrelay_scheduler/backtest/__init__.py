"""Runs the real selection over recorded scans, under a changed config. It only reads the log.

`run.py` follows the log, and has `replay.py` scan each cell again against `recording.py`, which
stands in for Pixiv. `ledger.py` carries the picks forward, and the doubts about them.
"""
