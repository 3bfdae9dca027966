"""What HTTP allows in a header."""

import re
from collections.abc import Mapping

from pixrelay_shared.config.problems import Findings

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HEADER_VALUE = re.compile(r"[\t -~]*")


def check_headers(headers: Mapping[str, str], path: str, findings: Findings) -> None:
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            # Not named: a whole "Authorization: Bearer …" line is easily pasted as the name.
            findings.error(path, "a header's name cannot hold spaces, colons or non-ASCII text")
        elif not HEADER_VALUE.fullmatch(value):
            findings.error(f"{path}.{name}", "must be ASCII text on one line")
