"""Takes each route's requests from the log to its sender, with pauses and pacing."""
