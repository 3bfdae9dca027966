"""Checks a backup against a seal, with nothing but Python's standard library.

python check_seal.py BACKUP.zip SEAL
"""

import base64
import hashlib
import json
import re
import sys
import zipfile
from collections.abc import Iterator

# The message is cut out of its line, because parsing and writing it again would change its bytes.
LINE = re.compile(rb'(\{.*?"subject":"(?:[^"\\]|\\.)*"),"(event|base64)":(.*)\}\n')


def events(path: str) -> Iterator[tuple[int, str, bytes]]:
    with zipfile.ZipFile(path) as backup, backup.open("events.jsonl") as lines:
        for line in lines:
            if not (parts := LINE.fullmatch(line)):
                sys.exit(f"This line is no event: {line[:80]!r}")
            head, form, body = parts.groups()
            place = json.loads(head + b"}")
            message = body if form == b"event" else base64.b64decode(json.loads(body))
            yield place["seq"], place["subject"], message


def main(path: str, seal: str) -> None:
    last, _, sealed = seal.strip().lower().partition(":")
    digest = bytes(32)
    for expected, (seq, subject, message) in enumerate(events(path), start=1):
        if seq != expected:
            sys.exit(f"Event {expected} is not in its place.")
        header = f"{seq} {len(message)} {subject}\n".encode()
        digest = hashlib.sha256(digest + header + message).digest()
        if seq == int(last):
            if digest.hex() != sealed:
                sys.exit("The seal does not hold.")
            print(f"The seal holds for events 1 to {last}.")
            return
    sys.exit(f"The backup ends before event {last}.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
