"""The HTTP routes that clocks and TelePost call."""
