"""Fits pictures to the limits of a chat service."""
