"""The events that pixrelay stores. `catalogue.py` lists them all, with their subjects.

Stored events are for ever. Never change a stored type name or a field's stored name. A new field
needs a default, and a changed meaning needs a new version of the type.
"""
