"""Runs the services in a process: settings, the data directory, connections and reloading."""
