"""What the pacer may expect of a register, in memory as on JetStream."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from pixrelay_shared.eventlog.register import LocalRegister
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.register import JetStreamRegister


class RegisterContract:
    """A subclass gives `register`."""

    async def test_a_write_needs_the_latest_version(self, register):
        assert await register.read() == (0, b"")
        assert await register.replace(b"first", version=0)
        version, _ = await register.read()

        assert await register.replace(b"second", version=version)
        assert not await register.replace(b"late", version=version)
        assert not await register.replace(b"later", version=0)
        assert (await register.read())[1] == b"second"

    async def test_one_of_many_writers_wins(self, register):
        won = await asyncio.gather(*(register.replace(b"%d" % n, version=0) for n in range(8)))

        assert won.count(True) == 1
        assert (await register.read())[1] == b"%d" % won.index(True)


class TestInMemory(RegisterContract):
    """The register of a process with no server."""

    @pytest.fixture
    def register(self):
        return LocalRegister()


class TestOnJetStream(RegisterContract):
    """The register in the file store's stream."""

    @pytest.fixture
    async def register(self, nats_url, namespace):
        async with connect(nats_url) as self.client:
            self.files = await JetStreamFiles.open(self.client, namespace)
            yield JetStreamRegister(self.client, namespace)

    async def test_it_keeps_one_message_which_is_no_file_and_no_orphan(self, register, namespace):
        for number in range(20):
            assert await register.replace(b"%d" % number, version=(await register.read())[0])

        assert await self.files.entries() == []
        assert await self.files.delete_orphans(before=datetime.now(UTC) + timedelta(days=1)) == 0
        assert (await self.client.jetstream().stream_info(f"OBJ_{namespace}")).state.messages == 1
        assert (await register.read())[1] == b"19"
