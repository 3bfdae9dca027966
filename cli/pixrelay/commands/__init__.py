"""The commands, which parse and print. Their docstrings are their `--help`."""
