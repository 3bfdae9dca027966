"""A perceptual hash of a picture, and an index that finds the hashes near one."""

from typing import BinaryIO

_SIDE = 16


def picture_hash(file: BinaryIO) -> str | None:
    """In hex. None for what is no picture, too large to decode, or too plain to tell apart."""
    from PIL import Image  # an idle scheduler does without its memory

    try:
        with Image.open(file) as picture:
            grey = picture.convert("L").resize((_SIDE + 1, _SIDE), Image.Resampling.BOX).tobytes()
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    places = (row * (_SIDE + 1) + column for row in range(_SIDE) for column in range(_SIDE))
    bits = sum((grey[place] < grey[place + 1]) << n for n, place in enumerate(places))
    return f"{bits:064x}" if bits else None


class PictureIndex:
    def __init__(self) -> None:
        self._entries: list[tuple[int, int]] = []

    def add(self, hashed: str, work_id: int) -> None:
        self._entries.append((int(hashed, 16), work_id))

    def near(self, hashed: str, max_distance: int | None) -> list[tuple[int, int]]:
        """Works and their distances, nearest first. None means the measured default."""
        wanted, most = int(hashed, 16), 20 if max_distance is None else max_distance
        found = ((id, (wanted ^ other).bit_count()) for other, id in self._entries)
        return sorted((each for each in found if each[1] <= most), key=lambda each: each[1])
