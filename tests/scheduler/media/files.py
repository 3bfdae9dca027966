"""Small pictures with chosen metadata."""

import io

from PIL import Image
from PIL.PngImagePlugin import PngInfo


def saved(format, **options):
    file = io.BytesIO()
    Image.linear_gradient("L").resize((48, 48)).convert("RGB").save(file, format, **options)
    return file.getvalue()


def png(*, packed=False, **texts):
    info = PngInfo()
    for keyword, text in texts.items():
        info.add_text(keyword, text, zip=packed)
    return saved("PNG", pnginfo=info)
