import io
import socket
import struct
import threading
from collections import Counter

import httpx
import pytest
from PIL import Image

from pixrelay.simulator import Fault, PixivSimulator
from tests.scheduler.pixiv.raw import ask_for_token, logged_in


@pytest.fixture
def http(pixiv):
    with logged_in(pixiv) as client:
        yield client


def test_pictures_are_distinct_and_repeatable():
    def pages():
        pixiv = PixivSimulator()
        return [w.page(n) for w in (pixiv.add_illust(pages=2) for _ in range(2)) for n in (0, 1)]

    assert pages() == pages()
    assert len(set(pages())) == 4


def test_a_padded_page_is_still_a_picture_of_its_size(pixiv):
    work = pixiv.add_illust(pages=2, page_sizes={1: (900, 40)}, page_bytes=100_000, extension="jpg")

    picture = Image.open(io.BytesIO(work.page(1)))
    picture.load()

    assert (picture.format, picture.size, len(work.page(1))) == ("JPEG", (900, 40), 100_000)


def test_populate_fills_japanese_days_up_to_now(pixiv, clock):
    works = pixiv.populate(["sky", "sea"], days=3, per_day=10, seed=1)

    assert Counter(work.created.day for work in works) == {3: 10, 4: 10, 5: 10}
    assert max(work.created for work in works) <= clock.now()
    assert works == PixivSimulator(clock.now()).populate(["sky", "sea"], 3, 10, 1)


def test_json_escapes_slashes_and_non_ascii(pixiv, http):
    work = pixiv.add_illust(title="山")

    body = http.get("/v1/illust/detail", params={"illust_id": work.id}).content

    assert rb'"title":"\u5c71"' in body
    assert rb"https:\/\/i.pximg.net\/img-original" in body


def test_the_image_host_wants_a_pixiv_referer(pixiv, http):
    path = pixiv.add_illust().page_path()

    assert http.get(path).status_code == 403
    assert http.get(path, headers={"Referer": "https://www.pixiv.net/"}).status_code == 200


def test_the_login_server_checks_the_client_hash(pixiv, http):
    assert ask_for_token(http, pixiv.refresh_token, salt="wrong").status_code == 400


def test_a_token_ends_after_an_hour(http, clock):
    assert http.get("/v1/illust/ranking?mode=day").status_code == 200

    clock.advance(3600)

    assert http.get("/v1/illust/ranking?mode=day").status_code == 400


def test_popular_sort_works_with_premium():
    with PixivSimulator(premium=True) as pixiv, logged_in(pixiv) as http:
        popular, _ = pixiv.add_illust(bookmarks=900), pixiv.add_illust(bookmarks=1)

        reply = http.get("/v1/search/illust?word=landscape&sort=popular_desc").json()

    assert reply["illusts"][0]["id"] == popular.id


def test_a_fault_counts_only_matching_requests(pixiv, http):
    pixiv.inject(Fault.status(500), path="/v1/search", query={"word": "a"}, after=1, count=2)

    statuses = [http.get(f"/v1/search/illust?word={word}").status_code for word in "ababaa"]

    assert statuses == [200, 200, 500, 200, 500, 200]


def test_a_client_that_dies_at_a_gate_leaves_no_noise(pixiv, http, capfd):
    work, gate = pixiv.add_illust(page_bytes=4 * 2**20), pixiv.hold(path="/img-original")
    threads = set(threading.enumerate())
    with socket.create_connection(("127.0.0.1", httpx.URL(pixiv.url).port)) as doomed:
        doomed.sendall(
            f"GET {work.page_path()} HTTP/1.1\r\nReferer: https://pixiv.net/\r\n\r\n".encode()
        )
        doomed.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        gate.wait()
    [handler] = set(threading.enumerate()) - threads

    gate.release()
    handler.join()

    assert capfd.readouterr().err == ""
    assert http.get("/v1/illust/ranking?mode=day").status_code == 200
