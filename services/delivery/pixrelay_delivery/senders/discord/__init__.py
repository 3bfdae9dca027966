"""The discord route, which posts works through a channel's webhook."""
