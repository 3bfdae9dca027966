"""The console at /dashboard: pages that present the reports, and buttons for the actions."""
