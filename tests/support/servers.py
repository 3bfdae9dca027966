"""Real servers for the tests: containers where a Docker engine answers, else local processes.

Each pytest worker has its own pair, and each test its own namespace on them.
"""

import asyncio
import functools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from uuid import uuid4

import pytest

from tests.support.isolation import GUARD
from tests.support.waiting import LIMIT_S

NATS_IMAGE = "nats:2.15-alpine"
POSTGRES_IMAGE = "postgres:17-alpine"

_started = {}


@functools.cache
def docker_answers():
    import docker

    try:
        with GUARD.reaching_docker(), closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@pytest.fixture(scope="session")
def nats_url(tmp_path_factory):
    yield from _serve("nats_url", _nats_container, tmp_path_factory)


@pytest.fixture(scope="session")
def database_url(tmp_path_factory):
    yield from _serve("database_url", _postgres_container, tmp_path_factory)


def _serve(wanted, container, tmp_path_factory):
    with container() if docker_answers() else _local(tmp_path_factory, wanted) as _started[wanted]:
        yield _started[wanted]
        del _started[wanted]


@pytest.fixture
def old_nats(tmp_path, monkeypatch):
    """The variables under which pixrelay finds only a nats-server before 2.10."""
    from pixrelay.servers.binaries import find_nats
    from pixrelay_shared.jetstream.versions import SYNCS_FROM
    from tests.support.install import OLD_NATS

    env = {"HOME": str(tmp_path), "PATH": f"{OLD_NATS.parent}:/usr/bin"}
    with monkeypatch.context() as patch:
        patch.setenv("HOME", env["HOME"])
        if not OLD_NATS.exists() or find_nats(env).version >= SYNCS_FROM:
            pytest.skip("needs a nats-server before 2.10, which `make test` installs on Debian 12")
    return env


@pytest.fixture
def namespace():
    """A value for PIXRELAY_NAMESPACE. Its streams and schemas are deleted after the test."""
    name = f"t{uuid4().hex[:12]}"
    yield name
    delete_namespace(name)


def delete_namespace(name):
    if "nats_url" in _started:
        # In a thread, so that the test's own event loop is left as it is.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _delete_streams(_started["nats_url"], name)).result()
    if "database_url" in _started:
        _drop_schemas(_started["database_url"], name)


async def connect_once(url):
    import nats

    return await nats.connect(url.split(","), allow_reconnect=False, connect_timeout=LIMIT_S)


async def _delete_streams(url, namespace):
    async with await connect_once(url) as client:
        jetstream = client.jetstream(timeout=LIMIT_S)
        for stream in await jetstream.streams_info():
            if stream.config.name.removeprefix("OBJ_").startswith(namespace):
                await jetstream.delete_stream(stream.config.name)


def _drop_schemas(url, namespace):
    import psycopg
    from psycopg import sql

    with psycopg.connect(url, autocommit=True, options=f"-c lock_timeout={LIMIT_S}s") as connection:
        query = "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, %s)"
        for (schema,) in connection.execute(query, [namespace]).fetchall():
            connection.execute(sql.SQL("DROP SCHEMA {} CASCADE").format(sql.Identifier(schema)))


@contextmanager
def _local(tmp_path_factory, wanted):
    from pixrelay.servers import open_servers

    directory = tmp_path_factory.mktemp("servers")
    database = wanted == "database_url"
    env = {"PATH": os.environ["PATH"]} | ({"PIXRELAY_NATS_URL": "unused"} if database else {})
    with open_servers(directory, env, database=database) as servers:
        yield getattr(servers, wanted)
    shutil.rmtree(directory / "servers")


@contextmanager
def _nats_container():
    from testcontainers.community.nats import NatsContainer

    with _running(lambda: NatsContainer(NATS_IMAGE, jetstream=True)) as container:
        yield container.nats_uri()


@contextmanager
def _postgres_container():
    from testcontainers.community.postgres import PostgresContainer

    with _running(lambda: PostgresContainer(POSTGRES_IMAGE, driver=None)) as container:
        yield container.get_connection_url()


@contextmanager
def _running(make_container):
    with GUARD.reaching_docker():
        container = make_container().start()
        GUARD.allow(container.get_container_host_ip())
    try:
        yield container
    finally:
        with GUARD.reaching_docker():
            container.stop()
