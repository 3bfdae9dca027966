import io
import json

import pytest
import structlog

from pixrelay_shared.telemetry.logs import configure_logging


@pytest.fixture(autouse=True)
def production_logging():
    """structlog's own default takes seconds to draw a traceback."""
    configure_logging("info", {}, stream=None, directory=None)
    yield
    structlog.reset_defaults()


@pytest.fixture(params=["text", "json"])
def logged(request, production_logging):
    """Gives the lines logged so far as dicts, whichever format they were written in."""
    stream = io.StringIO()
    configure_logging("info", {"PIXIV_LOG_FORMAT": request.param}, stream=stream, directory=None)

    def parse(line):
        if request.param == "json":
            return json.loads(line)
        _, level, rest = line.split(" ", 2)
        message, _, fields = rest.partition(' {"')
        head = {"level": level.strip("[]").lower(), "message": message}
        return head | (json.loads('{"' + fields) if fields else {})

    return lambda: [parse(line) for line in stream.getvalue().splitlines()]
