"""The webhook route, which posts each work as one signed JSON message."""
