"""The read-only pages at /dashboard, which present the reports as HTML."""
