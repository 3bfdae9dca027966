import asyncio
import errno
import gzip
import io
import zipfile
from contextlib import closing

import httpx
import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.pixiv.transport import is_image_url


def original(work):
    return "https://i.pximg.net" + work.page_path()


async def fetch(session, url, **limits):
    file = io.BytesIO()
    await session.download(url, file, seconds=30, **limits)
    return file.read()


async def test_a_download_replaces_the_file_and_carries_no_token(pixiv, session):
    work = pixiv.add_illust(pages=2)
    page = (await session.detail("illustration", work.id)).pages[1]
    file = io.BytesIO(b"left over" * 10_000)

    size = await session.download(page.original, file, seconds=30)

    assert file.read() == work.page(1)
    assert (size, session.downloads, session.api_requests) == (len(work.page(1)), 1, 1)
    assert "authorization" not in pixiv.requests[-1].headers


async def test_every_url_that_the_api_names_can_be_downloaded(pixiv, session):
    art, moving = pixiv.add_illust(), pixiv.add_ugoira()
    story = pixiv.add_novel(text="[uploadedimage:5]")
    [page] = (await session.detail("illustration", art.id)).pages
    ugoira, novel = await session.ugoira(moving.id), await session.novel_text(story.id)

    assert await fetch(session, page.large) == await fetch(session, page.medium) == art.preview()
    assert await fetch(session, novel.cover_url) == story.cover()
    assert await fetch(session, novel.uploaded_images["5"]) == story.image("5")
    for url in (ugoira.zip_url, ugoira.zip_url.replace("600x600", "1920x1080")):
        archive = zipfile.ZipFile(io.BytesIO(await fetch(session, url)))
        assert archive.namelist() == [frame.file for frame in ugoira.frames]


async def test_a_large_file_is_written_in_small_pieces(pixiv, session):
    writes = []

    class Sink(io.BytesIO):
        def write(self, chunk):
            writes.append(len(chunk))

    work = pixiv.add_illust(page_bytes=8 * 2**20)

    await session.download(original(work), Sink(), seconds=60)

    assert sum(writes) == 8 * 2**20
    assert max(writes) <= 2**18


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (Fault.cut(), errors.Corrupted),
        (Fault.cut(0), errors.Corrupted),
        (Fault.raw(b"", content_type="image/png"), errors.Corrupted),
        (Fault.raw("<html>Sign in</html>", content_type="text/html"), errors.Corrupted),
        (Fault.disconnect(), errors.Transient),
        (Fault.status(500), errors.Transient),
        (Fault.raw("", status=302, headers={"Location": "/elsewhere"}), errors.Transient),
        (Fault.status(404), errors.NotFound),
        (Fault.status(429), errors.RateLimited),
        (Fault.status(503), errors.Unreachable),
        (Fault.cloudflare(), errors.Unreachable),
    ],
)
async def test_a_failed_download_is_one_attempt_and_leaves_nothing(pixiv, session, fault, error):
    work, file = pixiv.add_illust(page_bytes=500_000), io.BytesIO(b"left over")
    pixiv.inject(fault, path="/img-original")

    with pytest.raises(error):
        await session.download(original(work), file, seconds=30)

    assert file.getvalue() == b""
    assert len(pixiv.requests) == 1
    assert await fetch(session, original(work)) == work.page()


async def test_a_refusal_by_the_image_host_says_so(pixiv, session):
    pixiv.inject(Fault.raw("<html>", status=403, headers={"Server": "cloudflare"}), path="/img")

    with pytest.raises(errors.Forbidden) as raised:
        await fetch(session, original(pixiv.add_illust()))

    assert raised.value.cdn


async def test_the_url_of_an_edited_work_goes_stale(pixiv, session):
    work = pixiv.add_illust()
    stale = original(work)
    work.revision += 1

    with pytest.raises(errors.NotFound):
        await fetch(session, stale)


async def test_the_size_limit_is_inclusive(pixiv, session):
    url = original(pixiv.add_illust(page_bytes=50_000))

    assert len(await fetch(session, url, max_bytes=50_000)) == 50_000
    with pytest.raises(errors.TooLarge):
        await fetch(session, url, max_bytes=49_999)


async def test_the_size_limit_counts_decompressed_bytes(pixiv, session):
    bomb = Fault.raw(gzip.compress(bytes(100_000)), headers={"Content-Encoding": "gzip"})
    pixiv.inject(bomb, path="/img")

    with pytest.raises(errors.TooLarge):
        await fetch(session, original(pixiv.add_illust()), max_bytes=50_000)


async def test_the_timeout_covers_the_whole_file(connect):
    async def trickle(reader, writer):
        with closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            while not reader.at_eof() and not writer.is_closing():
                writer.write(b"x")
                await asyncio.sleep(0.01)
        hung_up.set()

    hung_up = asyncio.Event()
    async with await asyncio.start_server(trickle, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        session = (await connect(base_url=url)).session()

        with pytest.raises(errors.Transient) as raised:
            await session.download(f"{url}/slow.png", io.BytesIO(), seconds=0.5)
        await hung_up.wait()

    assert raised.value.timed_out


async def test_a_full_disk_is_not_blamed_on_pixiv(pixiv, session):
    class Full(io.BytesIO):
        def write(self, chunk):
            raise OSError(errno.ENOSPC, "No space left")

    with pytest.raises(OSError, match="No space left"):
        await session.download(original(pixiv.add_illust()), Full(), seconds=30)


async def test_without_a_base_url_a_foreign_host_is_never_contacted(pixiv, connect):
    session = (await connect(base_url=None)).session()

    with pytest.raises(errors.BadReply, match="image hosts"):
        await fetch(session, pixiv.url + pixiv.add_illust().page_path())

    assert pixiv.requests == []


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://i.pximg.net/a.png", True),
        ("https://S.PXIMG.NET:443/a.png", True),
        ("http://i.pximg.net/a.png", False),
        ("https://i.pximg.net:8443/a.png", False),
        ("https://i.pximg.net.other.test/a.png", False),
        ("https://i.pximg.net@other.test/a.png", False),
        ("https://notpximg.net/a.png", False),
    ],
)
def test_only_pixivs_image_hosts_count(url, allowed):
    assert is_image_url(httpx.URL(url)) is allowed
