"""What both services build on: events, the log, the file store and the config."""
