"""Turns a PixivFlow database into events of imported history."""
