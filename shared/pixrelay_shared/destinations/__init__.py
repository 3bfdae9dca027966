"""Keeps a route's history with its destination when the route is renamed."""
