"""Real processes and real servers under seeded faults. docs/internals/faults.md has the method."""
