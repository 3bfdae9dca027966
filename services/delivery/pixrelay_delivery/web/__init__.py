"""The HTTP app and the metrics of the delivery service."""
