"""Recall and false matches of the picture hash beside imagehash's, and the index's speed.

python -m benchmarks.near_duplicates [SEED] [CACHE_DIRECTORY]
"""

import io
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from itertools import combinations
from pathlib import Path
from random import Random
from statistics import median

import imagehash
from PIL import Image

from pixrelay_scheduler.media.pictures import DEFAULT_DISTANCE, PictureIndex, picture_hash
from tests.support.artwork import CHANGES, KINDS, encoded, original, reupload

PER_KIND = 100
INDEXED = 100_000


def families(seed, cache):
    """Each original's kind, and its file followed by those of its copies."""
    cache.mkdir(parents=True, exist_ok=True)
    for kind in KINDS:
        for number in range(PER_KIND):
            name = f"{seed}-{kind}-{number}"
            paths = [cache / f"{name}-{change}" for change in ("original", *CHANGES)]
            if not paths[-1].exists():
                picture = original(kind, name)
                files = [encoded(picture), *(reupload(picture, each, name) for each in CHANGES)]
                for path, file in zip(paths, files, strict=True):
                    path.write_bytes(file)
            yield kind, [path.read_bytes() for path in paths]


def hashes_of(file):
    ours = picture_hash(io.BytesIO(file))
    grey = Image.open(io.BytesIO(file)).convert("L")
    return {"pixrelay": ours and int(ours.partition(":")[2], 16)} | {
        f"{method.__name__}, {side**2} bits": int(str(method(grey, side)), 16)
        for method in (imagehash.phash, imagehash.dhash)
        for side in (8, 16)
    }


def distance(one, other):
    """A picture without a hash matches nothing."""
    return float("inf") if None in (one, other) else (one ^ other).bit_count()


def report(name, hashed, limit=None):
    """Without a limit, takes the highest that has no false match."""
    strangers = Counter(
        distance(one, other)
        for (_, ones), (_, others) in combinations(hashed, 2)
        for one in ones
        for other in others
    )
    limit = min(strangers) - 1 if limit is None else limit
    copies = [(kind, distance(first, copy)) for kind, (first, *rest) in hashed for copy in rest]
    found = Counter(kind for kind, apart in copies if apart <= limit)
    false = sum(count for apart, count in strangers.items() if apart <= limit)
    by_kind = (f"{kind} {found[kind] / (PER_KIND * len(CHANGES)):.1%}" for kind in KINDS)
    print(f"{name} at distance {limit}: recall {found.total() / len(copies):.2%}")
    print(f"  {', '.join(by_kind)}")
    print(f"  {false} false matches in {strangers.total():,} pairs, the nearest {min(strangers)}")
    print(f"  farthest copy {max(apart for _, apart in copies)}")
    print(f"  {sum(family.count(None) for _, family in hashed)} files without a hash")


def measure_index():
    random = Random(0)
    hashes = [f"v1:{random.getrandbits(256):064x}" for _ in range(INDEXED)]
    tracemalloc.start()
    index = PictureIndex()
    for work_id, hashed in enumerate(hashes):
        index.add(hashed, work_id)
    memory, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    times = []
    for work_id in random.sample(range(INDEXED), 100):
        started = time.perf_counter()
        found = index.near(hashes[work_id], None)
        times.append((time.perf_counter() - started) * 1000)
        assert found == [(work_id, 0)]
    print(f"look-up among {INDEXED:,}: median {median(times):.1f} ms, slowest {max(times):.1f} ms")
    print(f"  the index takes {memory / 2**20:.1f} MiB")


def main(seed="2", cache=None):
    with tempfile.TemporaryDirectory() as scratch:
        hashed = [
            (kind, [hashes_of(file) for file in files])
            for kind, files in families(seed, Path(cache or scratch))
        ]
    print(f"seed {seed}: {len(hashed)} synthetic originals, {len(CHANGES)} copies of each")
    for name in hashed[0][1][0]:
        own = [(kind, [each[name] for each in family]) for kind, family in hashed]
        report(name, own, DEFAULT_DISTANCE if name == "pixrelay" else None)
    measure_index()


if __name__ == "__main__":
    main(*sys.argv[1:])
