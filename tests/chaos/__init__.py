"""Real processes and real servers under seeded faults. docs/faults.md has the method."""
