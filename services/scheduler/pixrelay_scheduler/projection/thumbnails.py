"""Stores thumbnails in PostgreSQL, where every replica finds them.

They are not kept in NATS, where they would use up the room that the log needs.
"""

from dataclasses import dataclass

from pixrelay_scheduler.media.thumbnails import Thumbnails
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_shared.runtime import Runtime

_STORE = """
    INSERT INTO thumbnails (work_type, work_id, jpeg) VALUES (%s, %s, %s)
        ON CONFLICT (work_type, work_id)
        DO UPDATE SET jpeg = excluded.jpeg, stored_at = excluded.stored_at
"""
_DELETE_OLDEST = """
    DELETE FROM thumbnails
     USING (SELECT work_type AS type, work_id AS id,
                   sum(octet_length(jpeg)) OVER (ORDER BY stored_at DESC) AS with_newer
              FROM thumbnails) sized
     WHERE (work_type, work_id) = (type, id) AND with_newer > %s
"""


@dataclass
class ThumbnailWriter:
    """Moves the thumbnails that downloads have made into their table."""

    made: Thumbnails
    projector: Projector
    runtime: Runtime

    async def write(self) -> None:
        """Store those that wait, and delete the oldest beyond the cap. A failure loses none."""
        if not (waiting := dict(self.made.waiting)):
            return
        most_bytes = self.runtime.config.storage.thumbnails_max_size_mb * 2**20
        async with self.projector.nearly_caught_up() as connection:
            for work, jpeg in waiting.items():
                await connection.execute(_STORE, [*work, jpeg])
            await connection.execute(_DELETE_OLDEST, [most_bytes])
        for work in waiting:
            self.made.waiting.pop(work, None)
