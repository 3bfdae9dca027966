"""A memory of decoded replies that forgets the least recently used when it is full."""

from collections import OrderedDict


class ReplyCache:
    def __init__(self, *, capacity: int) -> None:
        self._free = capacity
        self._entries: OrderedDict[str, tuple[object, int]] = OrderedDict()

    def recall(self, key: str) -> object | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def keep(self, key: str, value: object, *, size: int) -> None:
        """Remembers a value whose key `recall` has just missed."""
        self._entries[key] = value, size
        self._free -= size
        while self._free < 0:
            _, (_, freed) = self._entries.popitem(last=False)
            self._free += freed

    def forget(self, key: str) -> None:
        _, freed = self._entries.pop(key, (None, 0))
        self._free += freed
