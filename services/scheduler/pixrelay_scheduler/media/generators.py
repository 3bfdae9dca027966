"""Finds the fields that image generators write into a picture's metadata.

A field counts by its name and the form of its value. A generator's name anywhere else, such as in
an artist's "do not feed this to Stable Diffusion", does not.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

from pixrelay_scheduler.media.containers import NotWhole, blocks

RULE_VERSION = 2
"""Stored with each finding. Raise it if a change would clear works that were found before."""

_FIELD_BYTES = 2**20
_MOST_FIELDS = 64

_XMP_HEADER = b"http://ns.adobe.com/xap/1.0/\0"
_APP1, _APP11, _COMMENT = b"\xe1", b"\xeb", b"\xfe"
_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"eXIf", b"caBX", b"EXIF", b"XMP ", b"C2PA")
_EXIF_FIELDS = {0x10E: "description", 0x10F: "make", 0x110: "model", 0x131: "software"}
_EXIF_DETAILS, _USER_COMMENT = 0x8769, 0x9286
_XMP_FIELD = re.compile(
    r"""[<\s][\w-]{1,20}:(CreatorTool|DigitalSourceType|UserComment)"""
    r"""(?:=["']|\s+rdf:resource=["']|>(?:\s*<rdf:[^<>]{0,100}>){0,2})(?=([^<]{0,20000}))"""
)

_PROGRAMS = (
    r"novel ?ai|stable[ -]?diffusion|dreamstudio|midjourney|niji ?journey|comfyui|invoke ?ai"
    r"|fooocus|draw things|dall.{0,2}e\b|adobe firefly"
)
_COMMENTS = "parameters|comment|usercomment|description"


def _all(*patterns: str) -> str:
    return "".join(f"(?=.*?{pattern})" for pattern in patterns)


# A marker, the names of the fields that it is found in, and how their values begin.
_MARKS = [
    (marker, re.compile(names), re.compile(value, re.IGNORECASE | re.DOTALL))
    for marker, names, value in (
        ("", "software|source|creatortool", rf"\s*({_PROGRAMS})"),
        ("Stable Diffusion", "parameters", _all(r"(?:\bSteps: \d|\nNegative prompt:)")),
        ("Stable Diffusion", _COMMENTS, _all(r"\bSteps: \d+, (?:Sampler|Seed|CFG scale): ")),
        (
            "a generator's settings",
            f"{_COMMENTS}|generation_data",
            r"\s*\{" + _all(r'(?:prompt|"uc)\\?":', r'"(?:steps|seed|sampler\w{0,5})\\?":'),
        ),
        ("ComfyUI", "prompt|make|model", r"(?:prompt:)?\s*\{" + _all('"class_type":')),
        ("ComfyUI", "workflow|make|description", r"(?:workflow:)?\s*\{" + _all('"last_node_id":')),
        ("InvokeAI", "invokeai_metadata|invokeai_graph|sd-metadata", r"\s*\{"),
        ("InvokeAI", "dream", _all(r" -s ?\d", r" -S ?\d")),
        ("Fooocus", "fooocus_scheme", "."),
        ("Easy Diffusion", "use_stable_diffusion_model", "."),
        ("Midjourney", "description", _all(r"\bJob ID: [0-9a-f]{8}-[0-9a-f-]{27}")),
        # IPTC's term for a wholly generated picture. One that was only retouched has another.
        ("trainedAlgorithmicMedia", "digitalsourcetype", r"(?:\S{0,80}/)?trainedAlgorithmicMedia"),
        ("trainedAlgorithmicMedia", "c2pa", _all("/digitalsourcetype/trainedAlgorithmicMedia")),
    )
]


def find_generator(file: BinaryIO) -> str | None:
    """Name the generator whose fields the picture has. This blocks."""
    for name, value in _fields(file):
        for marker, names, form in _MARKS:
            if names.fullmatch(name.lower()) and (match := form.match(value)):
                return marker or match[1]
    return None


def _fields(file: BinaryIO) -> Iterator[tuple[str, str]]:
    kinds = (*_METADATA, _APP1, _APP11, _COMMENT)
    with suppress(NotWhole):
        for block in islice((each for each in blocks(file) if each.kind in kinds), _MOST_FIELDS):
            file.seek(block.start)
            yield from _fields_of(block.kind, file.read(min(block.size, _FIELD_BYTES)))


def _fields_of(kind: bytes, content: bytes) -> Iterator[tuple[str, str]]:
    if kind in (b"tEXt", b"zTXt", b"iTXt"):
        name, value = _png_text(kind, content)
        yield from _xmp(value) if name == "XML:com.adobe.xmp" else [(name, value)]
    elif kind == b"XMP " or content.startswith(_XMP_HEADER):
        yield from _xmp(_text(content))
    elif kind in (b"eXIf", b"EXIF", _APP1):
        yield from _exif(content)
    else:
        yield "comment" if kind == _COMMENT else "c2pa", _text(content)


def _png_text(kind: bytes, content: bytes) -> tuple[str, str]:
    name, _, value = content.partition(b"\0")
    is_packed = kind == b"zTXt" or (kind == b"iTXt" and value.startswith(b"\1"))
    if kind == b"zTXt":
        value = value[1:]
    elif kind == b"iTXt":
        value = value[2:].split(b"\0", 2)[-1]  # after its language and its translated name
    try:
        value = zlib.decompressobj().decompress(value, _FIELD_BYTES) if is_packed else value
    except zlib.error:
        value = b""
    return _text(name), _text(value)


def _xmp(packet: str) -> Iterator[tuple[str, str]]:
    for field in islice(_XMP_FIELD.finditer(packet), _MOST_FIELDS):
        yield field[1], field[2].replace("&quot;", '"')


def _exif(content: bytes) -> list[tuple[str, str]]:
    from PIL import Image  # an idle scheduler does without its memory

    exif = Image.Exif()
    try:
        exif.load(content)
        found = {name: exif.get(tag) for tag, name in _EXIF_FIELDS.items()}
        found["usercomment"] = exif.get_ifd(_EXIF_DETAILS).get(_USER_COMMENT)
    except Exception:  # Pillow reports damaged EXIF with many types
        return []
    return [
        (name, re.sub("^(?:UNICODE|ASCII)", "", value if isinstance(value, str) else _text(value)))
        for name, value in found.items()
        if isinstance(value, bytes | str)
    ]


def _text(content: bytes) -> str:
    """Keep the ASCII, of which every mark consists, readable in UTF-8 and in UTF-16 alike."""
    return content.replace(b"\0", b"").decode("latin-1")
