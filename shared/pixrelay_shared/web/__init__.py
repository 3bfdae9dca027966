"""The HTTP client, app, server and token checks that both services use."""
