"""The formula of a seal, and how one is written and read.

docs/reference/audit.md promises this formula to other programs, so it can never change. It covers
what a restore keeps: each event's sequence, its subject without the namespace, and its bytes.
"""

import re
import unicodedata
from hashlib import sha256

from msgspec import Struct

from pixrelay_shared.errors import UsageError
from pixrelay_shared.events.audit import LogSealed

# A digest may have been wrapped over lines by a terminal or a mail program.
_SEAL = re.compile(r"(?<!\d)0*([1-9]\d{0,17}) ?:((?: ?[0-9a-f]){64})(?![0-9a-f]|:[0-9a-f]{8})")
_PART_OF_A_SEAL = re.compile(r"\d ?: ?(?:[0-9a-f]{8}|[0-9a-z]{24})")


class Seal(Struct, frozen=True, order=True):
    """The digest, in hexadecimal, of every event up to a sequence."""

    seq: int
    digest: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.digest}"


NOTHING_SEALED = Seal(0, "0" * 64)


def link(digest: bytes, seq: int, subject: str, raw: bytes) -> bytes:
    """Return the digest after one more event. The length keeps subject and bytes apart."""
    return sha256(b"%b%d %d %b\n%b" % (digest, seq, len(raw), subject.encode(), raw)).digest()


def seal_in(event: LogSealed) -> Seal:
    return Seal(event.through, event.digest)


def parse_seals(pasted: str) -> list[Seal]:
    """Find the seals in a text: one alone, a list of them, or the events that hold them."""
    text = unicodedata.normalize("NFKC", pasted).lower()  # a Chinese keyboard's colon
    text = "".join(each for each in text if unicodedata.category(each) != "Cf")  # invisible
    text = " ".join(text.split())
    seals = [Seal(int(seq), digest.replace(" ", "")) for seq, digest in _SEAL.findall(text)]
    broken = _PART_OF_A_SEAL.search(_SEAL.sub("", text))
    if broken or not seals:
        shown = broken.string[broken.start() :] if broken and seals else pasted.strip()
        raise UsageError(
            f"{shown[:100]!r} is not a whole seal",
            remedy="A seal is a number, a colon and 64 hexadecimal digits, as `pixrelay audit "
            'seal` prints it. To read seals from a file, write --seal "$(cat FILE)".',
        )
    return seals
