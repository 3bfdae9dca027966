"""The channel's owner, who gives commands while the faults strike."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from tests.chaos.scene import BLOCKED_ARTIST, BY_HAND


class Owner:
    """Sends works, blocks an artist and backfills, each command twice at the same moment."""

    def __init__(self, site, pixiv, artists):
        self._site, self._pixiv, self._artists = site, pixiv, artists
        self.commands = Counter()
        self._days_back = 1

    def block(self):
        if self._give("block", "artist", str(BLOCKED_ARTIST)):
            self._artists.is_one_blocked = True

    def send(self):
        # The searches want this work too.
        self._give("send", str(self._pixiv.add_illust().id), "--target", BY_HAND, "--detach")

    def backfill(self):
        self._days_back += 1
        day = (self._pixiv.now - timedelta(days=self._days_back)).date().isoformat()
        self._give("schedules", "backfill", BY_HAND, "--from", day, "--to", day, name="backfill")

    def _give(self, *command, name=None):
        """Return whether one of the two succeeded. An outage may fail both, but crash neither."""
        with ThreadPoolExecutor(2) as threads:
            results = list(threads.map(lambda _: self._site.cli(*command), range(2)))
        assert not any("Traceback" in each.stderr for each in results), results
        is_done = any(each.returncode == 0 for each in results)
        self.commands[name or command[0]] += is_done
        return is_done
