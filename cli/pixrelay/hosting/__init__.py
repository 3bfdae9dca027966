"""Runs the services in a process: settings, connections, background loops and reloading."""
