"""Classes and records system errors."""
