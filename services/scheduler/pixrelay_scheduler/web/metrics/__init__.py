"""The scheduler's Prometheus metrics: from the log where it can tell, else from the tables."""
