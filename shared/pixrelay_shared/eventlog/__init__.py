"""The ports through which handlers reach the log, the files, the consumers and the time."""
