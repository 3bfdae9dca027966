"""Lets a command that needs no server keep the pace of a deployment, where there is one."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from nats.js.errors import NotFoundError

from pixrelay.hosting.settings import Settings
from pixrelay.servers import has_nats, open_servers
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.register import Register
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.register import JetStreamRegister


@asynccontextmanager
async def shared_usage(
    settings: Settings, on_failure: Callable[[PixrelayError], None]
) -> AsyncIterator[Register | None]:
    """Yield the deployment's register, or None if it has none or is away. Nothing is created."""
    directory, env = settings.data_dir, settings.env
    async with AsyncExitStack() as resources:
        register = None
        try:
            if has_nats(directory, env):
                servers = resources.enter_context(open_servers(directory, env, database=False))
                client = await resources.enter_async_context(connect(servers.nats_url, env=env))
                register = JetStreamRegister(client, settings.namespace)
                await register.read()
        except PixrelayError as error:
            register = None
            if not isinstance(error.__cause__, NotFoundError):  # or nothing has run there yet
                on_failure(error)
        yield register
