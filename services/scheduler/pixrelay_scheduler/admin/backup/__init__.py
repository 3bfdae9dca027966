"""Saves the log and the unsent files, and restores a lost or damaged log."""
