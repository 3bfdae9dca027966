"""Fetches the files of a chosen work, and stores or saves them."""
