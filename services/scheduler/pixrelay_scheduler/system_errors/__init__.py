"""Classifies and records system errors."""
