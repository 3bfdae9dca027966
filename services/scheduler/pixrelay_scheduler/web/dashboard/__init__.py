"""The read-only pages at /dashboard, rendered on the server from the projection."""
