"""A damaged embedded PostgreSQL is replaced by pasting the command in the error."""

import subprocess

import pytest

from tests.support.deployment import Deployment


@pytest.fixture
def own_database(tmp_path, pixiv, nats_url, namespace):
    env = {"PIXRELAY_NATS_URL": nats_url, "PIXRELAY_NAMESPACE": namespace}
    with Deployment(tmp_path / "it's a $path", pixiv, env) as deployment:
        yield deployment


def test_every_kind_of_damage_names_the_command_that_mends_it(own_database, pixiv, receiver):
    pixiv.add_illust()
    own_database.configure(receiver.route())
    slot_id = own_database.json("run")["slot_id"]
    cluster = own_database.data_dir / "servers/postgres/cluster"
    # With the first it starts and refuses every connection. With the others it does not start.
    for file in ("base/5/pg_filenode.map", "global/pg_control", "PG_VERSION"):
        (cluster / file).write_bytes(b"damaged")

        refused = own_database.cli("slots")

        assert refused.returncode == 1
        assert "only a projection" in refused.stderr, file
        if file.startswith("base"):
            assert "only a projection" in own_database.cli("doctor").stdout

    subprocess.run(refused.stderr.splitlines()[-1], shell=True, check=True, cwd="/")

    assert slot_id in own_database.cli("slots", "--json").stdout
