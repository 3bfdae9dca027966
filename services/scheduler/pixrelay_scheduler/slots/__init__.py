"""The rules of a slot, and its store. Only `store.py` and `imports.py` do I/O."""
