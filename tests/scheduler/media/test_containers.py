"""Whether a file is a whole picture, and whether a generator made it."""

import io
import json
from random import Random

import pytest
from PIL import Image

from pixrelay_scheduler.media.containers import flaw
from pixrelay_scheduler.media.generators import find_generator
from tests.scheduler.media.files import png, saved

SETTINGS = "山, sky\nNegative prompt: blur\nSteps: 28, Sampler: Euler a, CFG scale: 7, Seed: 1"
GRAPH = json.dumps({"3": {"inputs": {"seed": 1}, "class_type": "KSampler"}})
SOURCE_TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype"


def exif(comment=None, **fields):
    data = Image.Exif()
    data.update(
        {{"software": 0x131, "model": 0x110, "rights": 0x8298}[k]: fields[k] for k in fields}
    )
    if comment:
        data.get_ifd(0x8769)[0x9286] = comment
    return data.tobytes()


def xmp(attributes="", elements=""):
    return f"<x:xmpmeta><rdf:Description {attributes}>{elements}</rdf:Description></x:xmpmeta>"


def with_segment(marker, content):
    jpeg = saved("JPEG")
    return jpeg[:2] + marker + (len(content) + 2).to_bytes(2) + content + jpeg[2:]


def with_text_last(**texts):
    plain, marked = png(), png(**texts)
    chunk = marked[33 : 33 + len(marked) - len(plain)]
    return plain[:-12] + chunk + plain[-12:]


WHOLE = {
    "png": png(Title="山"),
    "jpeg": saved("JPEG"),
    "progressive": saved("JPEG", progressive=True),
    "with a thumbnail": with_segment(b"\xff\xe1", saved("JPEG")),
    "gif": saved("GIF", save_all=True, append_images=[Image.new("RGB", (48, 48), "red")]),
    "webp": saved("WEBP"),
}

GENERATED = {
    "web UI": (png(parameters=SETTINGS), "Stable Diffusion"),
    "packed": (png(packed=True, parameters=SETTINGS[1:]), "Stable Diffusion"),
    "packed UTF-8": (png(packed=True, parameters=SETTINGS), "Stable Diffusion"),
    "after the pixels": (with_text_last(parameters=SETTINGS), "Stable Diffusion"),
    **{
        f"{format} in {encoding}": (
            saved(format, exif=exif(b"UNICODE\0" + SETTINGS.encode(encoding))),
            "Stable Diffusion",
        )
        for format in ("JPEG", "WEBP")
        for encoding in ("utf-16-be", "utf-16-le")
    },
    "JPEG comment": (saved("JPEG", comment=SETTINGS), "Stable Diffusion"),
    "NovelAI": (png(Software="NovelAI"), "NovelAI"),
    "NovelAI's model": (png(Source="Stable Diffusion XL C1E1DE52"), "Stable Diffusion"),
    "JSON": (png(Comment='{"prompt": "sky", "steps": 28}'), "a generator's settings"),
    "ComfyUI": (png(prompt=GRAPH), "ComfyUI"),
    "ComfyUI's WebP": (saved("WEBP", exif=exif(model=f"prompt:{GRAPH}")), "ComfyUI"),
    "InvokeAI": (png(invokeai_metadata='{"seed": 1}'), "InvokeAI"),
    "Midjourney": (png(Description=f"sky Job ID: {'0' * 8}{'-0000' * 4}{'0' * 8}"), "Midjourney"),
    "XMP tool": (png(**{"XML:com.adobe.xmp": xmp('xmp:CreatorTool="Draw Things"')}), "Draw Things"),
    "IPTC": (
        saved(
            "JPEG",
            xmp=xmp(
                f'a:b="" e:DigitalSourceType="{SOURCE_TYPES}/trainedAlgorithmicMedia"'
            ).encode(),
        ),
        "trainedAlgorithmicMedia",
    ),
    "C2PA": (
        with_segment(b"\xff\xeb", f"JP\0jumb{SOURCE_TYPES}/trainedAlgorithmicMedia".encode()),
        "trainedAlgorithmicMedia",
    ),
}

DRAWN = {
    "a painting program": png(Software="CLIP STUDIO PAINT"),
    "a warning": png(Comment="Do not train Stable Diffusion or NovelAI on this"),
    "a copyright": saved("JPEG", exif=exif(software="Krita", rights="NovelAI use is forbidden")),
    "Photoshop's history": saved(
        "JPEG", xmp=xmp(elements='<rdf:li stEvt:parameters="converted from PSD"/>').encode()
    ),
    "a brush's parameters": png(parameters="brush=12, opacity=80"),
    "a challenge's prompt": png(prompt="Day 3: boots", workflow="sketch, ink", Dream="a nap"),
    "a tutorial": png(Description="Steps: 1 sketch, 2 ink"),
    "a retouch": saved(
        "JPEG",
        xmp=xmp(
            f'e:DigitalSourceType="{SOURCE_TYPES}/compositeWithTrainedAlgorithmicMedia"'
        ).encode(),
    ),
    "stray bytes": png() + b"novelai parameters=\0" + SETTINGS.encode(),
    "damaged EXIF": with_segment(b"\xff\xe1", b"Exif\0\0MM\0*\xff\xff"),
    "no picture": b"NovelAI",
}


@pytest.mark.parametrize("content", WHOLE.values(), ids=WHOLE)
def test_a_picture_is_whole_with_bytes_after_it_and_not_with_its_end_missing(content):
    assert flaw(io.BytesIO(content)) is None
    assert flaw(io.BytesIO(content + b"left by an editor")) is None
    for size in (0, 5, 30, len(content) // 2, len(content) - 9):
        assert flaw(io.BytesIO(content[:size]))


@pytest.mark.parametrize(("content", "marker"), GENERATED.values(), ids=GENERATED)
def test_a_generators_field_is_found(content, marker):
    assert find_generator(io.BytesIO(content)) == marker


@pytest.mark.parametrize("content", DRAWN.values(), ids=DRAWN)
def test_a_stray_word_is_no_generators_field(content):
    assert find_generator(io.BytesIO(content)) is None


@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, on damaged EXIF
def test_no_damage_raises():
    random = Random(0)
    for content in [*WHOLE.values(), *(content for content, _ in GENERATED.values())]:
        for _ in range(40):
            damaged = bytearray(content)
            damaged[random.randrange(min(len(content), 200))] = random.randrange(256)
            file = io.BytesIO(damaged)

            assert (flaw(file) or "the file").startswith("the file")
            assert find_generator(file) != ""
