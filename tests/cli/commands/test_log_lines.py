"""A command's result has stdout to itself."""

import json

import structlog

from pixrelay.hosting import backend


async def test_a_warning_does_not_spoil_json(cli, monkeypatch):
    open_stores = backend.open_stores

    def warn_and_open(*args, **options):
        structlog.get_logger().warning("the server is slow")
        return open_stores(*args, **options)

    monkeypatch.setattr(backend, "open_stores", warn_and_open)
    structlog.reset_defaults()
    try:
        _, out, err = await cli.run("slots", "--json")
    finally:
        structlog.reset_defaults()

    assert (json.loads(out), "the server is slow" in err) == ([], True)
