"""When slots open: the clock, triggers, pauses and stops."""
