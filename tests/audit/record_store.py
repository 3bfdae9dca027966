"""Records what a release leaves on disk. stores/README.md says how to run it.

It imports the release's own test support, so run it with that checkout's Python and in its root.
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from pixrelay.servers import open_servers
from pixrelay.simulator import PixivSimulator
from pixrelay_shared.events.request import DeliveryRequested
from tests.support.deployment import Deployment
from tests.support.receiver import Receiver, error


def play(deployment, pixiv, receiver):
    """Leave a confirmed work, a dead letter and a waiting delivery, in that order."""
    for _ in range(3):
        pixiv.add_illust()
    deployment.configure(receiver.route())
    scheduler, delivery = deployment.start_all("scheduler", "delivery")

    def trigger():
        return deployment.json("schedules", "trigger", "daily")["slot_id"]

    deployment.outcome(trigger())
    receiver.answer(error(400, "invalid_tags"))
    deployment.outcome(trigger())
    # A message that a consumer has put off would wait for a time on the server's own clock.
    delivery.stop()
    deployment.wait_for(DeliveryRequested, trigger())
    scheduler.stop()


def dump_tables(deployment):
    options = ["--schema=pixrelay", "--inserts", "--no-owner", "--no-privileges"]
    dump = subprocess.check_output(["pg_dump", *options, deployment.database_url], text=True)
    return re.sub(r"(?m)^(\\(un)?restrict .*|--.*|)\n", "", dump)  # psql's commands, and comments


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def record(into):
    into.mkdir()
    with (
        TemporaryDirectory() as directory,
        PixivSimulator() as pixiv,
        Receiver() as receiver,
        Deployment(directory, pixiv) as deployment,
    ):
        with open_servers(deployment.data_dir, deployment.env):
            play(deployment, pixiv, receiver)
            deployment.cli("backup", "backup.zip").check_returncode()
            deliveries = deployment.json("deliveries")
            facts = {"recorded_at": datetime.now(UTC).isoformat(), "deliveries": deliveries}
            (into / "tables.sql").write_text(dump_tables(deployment))
        (into / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
        shutil.copy(deployment.directory / "backup.zip", into)
        with tarfile.open(into / "data.tar.gz", "w:gz") as archive:
            store = "servers/nats/jetstream"
            archive.add(deployment.data_dir / store, store, filter=anonymous)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
