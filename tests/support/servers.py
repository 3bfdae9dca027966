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
    server = _nats_container() if docker_answers() else _local(tmp_path_factory, "nats_url")
    with server as _started["nats"]:
        yield _started["nats"]
        del _started["nats"]


@pytest.fixture(scope="session")
def database_url(tmp_path_factory):
    server = _postgres_container() if docker_answers() else _local(tmp_path_factory, "database_url")
    with server as _started["database"]:
        yield _started["database"]
        del _started["database"]


@pytest.fixture
def namespace():
    """A value for PIXRELAY_NAMESPACE. Its streams and schemas are deleted after the test."""
    name = f"t{uuid4().hex[:12]}"
    yield name
    delete_namespace(name)


def delete_namespace(name):
    if "nats" in _started:
        # In a thread, so that the test's own event loop is left as it is.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _delete_streams(_started["nats"], name)).result()
    if "database" in _started:
        _drop_schemas(_started["database"], name)


async def _delete_streams(url, namespace):
    import nats

    async with await nats.connect(url, allow_reconnect=False) as client:
        jetstream = client.jetstream(timeout=30)
        for stream in await jetstream.streams_info():
            if stream.config.name.removeprefix("OBJ_").startswith(namespace):
                await jetstream.delete_stream(stream.config.name)


def _drop_schemas(url, namespace):
    import psycopg
    from psycopg import sql

    with psycopg.connect(url, autocommit=True, options="-c lock_timeout=20s") as connection:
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
