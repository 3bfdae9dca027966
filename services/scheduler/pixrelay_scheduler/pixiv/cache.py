"""Keeps decoded replies, so that a slot repeats no request."""

from collections import OrderedDict


class ReplyCache:
    """An LRU cache whose capacity is in bytes."""

    def __init__(self, *, capacity: int) -> None:
        self._free = capacity
        self._entries: OrderedDict[str, tuple[object, int]] = OrderedDict()

    def get(self, key: str) -> object | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: str, value: object, *, size: int) -> None:
        """Add a key that is not in the cache."""
        self._entries[key] = value, size
        self._free -= size
        while self._free < 0:
            self.forget(next(iter(self._entries)))

    def forget(self, key: str) -> None:
        _, freed = self._entries.pop(key, (None, 0))
        self._free += freed
