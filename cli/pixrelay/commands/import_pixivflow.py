"""`pixrelay import-pixivflow`: take over PixivFlow's history."""

from pixrelay_shared.errors import PixrelayError


def import_pixivflow() -> None:
    """Take over PixivFlow's history."""
    raise PixrelayError("this version cannot import yet")
