"""The scheduler service: slots, selection on Pixiv, the HTTP API and the projection."""
