"""The register as one message in the file store's stream, which each write rolls up.

A key-value bucket does the same, but would need a third stream and permissions of its own.
"""

from nats.aio.client import Client
from nats.js.errors import APIError

from pixrelay_shared.jetstream.failures import FENCE_ERRORS, nats_errors
from pixrelay_shared.jetstream.raw_api import get_message


def register_subject(bucket: str) -> str:
    """Name it as the chunk of no object, so that no client of the object store lists it."""
    return f"$O.{bucket}.C.pixiv-usage"


class JetStreamRegister:
    """A `Register` in the bucket that is named after the namespace."""

    def __init__(self, client: Client, bucket: str) -> None:
        self._client, self._js = client, client.jetstream()
        self._stream, self._subject = f"OBJ_{bucket}", register_subject(bucket)

    async def read(self) -> tuple[int, bytes]:
        with nats_errors("reading the Pixiv account's pace"):
            stored = await get_message(self._client, self._stream, last_by_subj=self._subject)
        return (stored.seq, stored.data) if stored else (0, b"")

    async def replace(self, value: bytes, *, version: int) -> bool:
        headers = {"Nats-Expected-Last-Subject-Sequence": str(version), "Nats-Rollup": "sub"}
        with nats_errors("storing the Pixiv account's pace"):
            try:
                await self._js.publish(self._subject, value, headers=headers)
            except APIError as error:
                if error.err_code in FENCE_ERRORS:
                    return False
                raise
        return True
