"""Writes databases with the tables and columns of PixivFlow's that an import may meet."""

import json
import sqlite3
from contextlib import closing

from pixrelay_shared.events import subjects

# No constraints, so that a test can store what a damaged or hand-edited database might hold.
OLD_TABLES = {
    "tokens": "key TEXT, value TEXT",
    "downloads": "id INTEGER PRIMARY KEY, pixiv_id TEXT, type TEXT, tag TEXT, title TEXT, "
    "file_path TEXT, author TEXT, user_id TEXT, downloaded_at DATETIME",
}
CURRENT_TABLES = OLD_TABLES | {
    "deliveries": "id TEXT, delivery_target TEXT, work_type TEXT, pixiv_id TEXT, slot_id TEXT, "
    "target_id TEXT, idempotency_key TEXT, status TEXT, remote_id TEXT, delivered_at DATETIME",
    "schedule_slots": "id TEXT, schedule_id TEXT, occurrence_at INTEGER, status TEXT",
    "candidate_inventory": "pixiv_id TEXT, work_type TEXT, topic TEXT, target_id TEXT, "
    "status TEXT, snapshot_json TEXT, first_seen_date TEXT, seen_count INTEGER, expires_at TEXT",
    "outbox": "id TEXT, kind TEXT, status TEXT",
}


def imported(world):
    """The log's events, without the import's start, its end and its record of the routes."""
    marks = (subjects.IMPORTS, subjects.ROUTES)
    return [record.event for record in world.log.records if record.subject not in marks]


class PixivFlow:
    """Rows stay in the -wal file until `stop`."""

    def __init__(self, path, tables=CURRENT_TABLES):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as setup:
            setup.execute("PRAGMA journal_mode = WAL")
            for name, columns in tables.items():
                setup.execute(f"CREATE TABLE {name} ({columns})")
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.execute("PRAGMA synchronous = OFF")

    def stop(self):
        self.db.close()

    def insert(self, table, **values):
        """Bytes are stored as text, whether or not they are UTF-8."""
        marks = ["CAST(? AS TEXT)" if isinstance(v, bytes) else "?" for v in values.values()]
        statement = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join(marks)})"
        self.db.execute(statement, list(values.values()))

    def downloaded(self, work_id, type="illustration", **more):
        usual = {"tag": "風景", "title": "Study", "file_path": f"/downloads/{work_id}_Study_1.png"}
        self.insert("downloads", pixiv_id=work_id, type=type, **usual | more)

    def delivered(self, work_id, route="bot", status="delivered", type="illustration"):
        values = {"delivery_target": route, "work_type": type, "status": status}
        self.insert("deliveries", pixiv_id=work_id, **values)

    def ran(self, fire, status="success", schedule="daily", **more):
        """`fire` is in the schedule's zone."""
        usual = {"id": f"{schedule}@{fire:%Y-%m-%dT%H%M}", "schedule_id": schedule}
        usual |= {"occurrence_at": int(fire.timestamp() * 1000), "status": status}
        self.insert("schedule_slots", **usual | more)

    def reserved(self, work_id, day, **more):
        snapshot = {"id": work_id, "title": "Study", "user": {"id": 7, "name": "林"}}
        snapshot |= {"tags": [{"name": "風景"}], "total_bookmarks": 12, "total_view": 340}
        usual = {"work_type": "illustration", "topic": "風景", "target_id": "art"}
        usual |= {"status": "pending", "snapshot_json": json.dumps(snapshot)}
        self.insert("candidate_inventory", pixiv_id=work_id, first_seen_date=day, **usual | more)
