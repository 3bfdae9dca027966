"""One module for each command. Its docstrings are its help."""
