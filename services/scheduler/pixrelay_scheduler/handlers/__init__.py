"""The scheduler's consumers. Each handler can be killed at any line and run again."""
