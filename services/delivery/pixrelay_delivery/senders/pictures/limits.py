"""What a receiver takes as a picture, and the size that a larger one is brought to."""

import math

from msgspec import Struct

Size = tuple[int, int]

# 26 MB once decoded. Chat apps show no more than this.
_MOST_SCALED_PIXELS = 2560 * 2560
_LONGEST_JPEG_SIDE = 65_500


class Unfit(Exception):
    """The file cannot be made into a picture. Its text says why, as in `it is damaged`."""


class PictureLimits(Struct, frozen=True, kw_only=True):
    """The largest picture that a receiver takes. None is no limit."""

    max_bytes: int
    max_sides: int | None = None
    """Width plus height."""
    max_ratio: int | None = None
    """The long side over the short one."""
    animated: bool = False
    """The picture is a GIF that keeps its frames. Only `max_bytes` then applies."""

    def allows(self, size: Size) -> bool:
        return self.padded(size) == size and sum(size) <= (self.max_sides or math.inf)

    def padded(self, size: Size) -> Size:
        """Widen a strip to the ratio. Scaling cannot mend that, and cropping would lose a part."""
        shortest = math.ceil(max(size) / self.max_ratio) if self.max_ratio else 1
        return max(size[0], shortest), max(size[1], shortest)

    def scaled(self, size: Size) -> Size:
        """Return the size to scale a picture to, so that it is allowed once it is padded."""
        width, height = self.padded(size)
        factor = min(
            1,
            math.sqrt(_MOST_SCALED_PIXELS / (width * height)),
            _LONGEST_JPEG_SIDE / max(size),
            ((self.max_sides or math.inf) - 1) / (width + height),  # padding rounds up
        )
        return times(size, factor)


def times(size: Size, factor: float) -> Size:
    return max(int(size[0] * factor), 1), max(int(size[1] * factor), 1)
