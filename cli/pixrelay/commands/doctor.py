"""`pixrelay doctor`: what is wrong with a deployment, and what to do about it."""

from pixrelay.settings import ANYWHERE, Where, load_settings


def doctor(*, where: Where = ANYWHERE) -> None:
    """Check the config."""
    for warning in load_settings(where).loaded.warnings:
        print(f"warning: {warning}")
