"""Finds works on Pixiv for one cell, and fetches their files."""
