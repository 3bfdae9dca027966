"""Follows confirmed submissions until the reviewers have given a verdict."""
