"""The scheduler's HTTP app: the API, the dashboard and the metrics."""
