from tests.scheduler.pixiv.conftest import clock, pixiv

__all__ = ["clock", "pixiv"]
