"""The NATS and PostgreSQL servers of a command: named by URL, or embedded in the data directory."""

from pixrelay.servers.lifecycle import Servers, has_database, has_nats, open_database, open_servers

__all__ = ["Servers", "has_database", "has_nats", "open_database", "open_servers"]
