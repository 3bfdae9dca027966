"""The telegram route of PixivFlow, to which nothing is sent."""
