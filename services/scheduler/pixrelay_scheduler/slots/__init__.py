"""The rules of a slot. Nothing here does I/O or reads the time."""
