"""Seals the log, and checks a log or a backup against a seal."""
