"""The httpMultipart route, which speaks the API of TelePost."""
