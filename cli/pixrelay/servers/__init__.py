"""The NATS and PostgreSQL servers of a command: named by URL, or embedded in the data directory."""

from pixrelay.servers.lifecycle import Servers, open_servers

__all__ = ["Servers", "open_servers"]
