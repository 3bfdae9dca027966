"""Backups of the log and the unsent files, and refilling a lost or damaged stream."""
