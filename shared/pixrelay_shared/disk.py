"""Checks that a download leaves some of the disk free.

A stored file is deleted only after appends have recorded its delivery. If files took the last
byte, nothing could ever free it.
"""

import os
from pathlib import Path

_KEPT_FREE_BYTES = 64 * 2**20


def fits(place: Path | int, size: int) -> bool:
    """Say whether `size` more bytes leave 64 MiB free, or a tenth of a disk under 640 MiB.

    `place` is a path or a file descriptor on the disk.
    """
    disk = os.statvfs(place)
    total, free = disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize
    # Some network file systems report no size at all.
    return total == 0 or free - size >= min(_KEPT_FREE_BYTES, total // 10)
