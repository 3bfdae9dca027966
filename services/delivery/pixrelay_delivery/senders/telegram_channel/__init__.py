"""The telegramChannel route, which posts works through the Bot API."""
