from tests.scheduler.pixiv.conftest import clock, connect, pixiv, session

__all__ = ["clock", "connect", "pixiv", "session"]
