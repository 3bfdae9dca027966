"""The real TelePost and a fake Telegram, as scripts that run in TelePost's own environment.

TelePost's files are unmodified. It runs one bot in polling and review mode, with Telegraph, search,
the Mini App and nightly maintenance off. The fake enforces Telegram's limits on photos, files,
albums, captions and callback data. It does not throttle, validate HTML or fetch media URLs.
"""
