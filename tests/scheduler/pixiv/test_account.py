import asyncio

import pytest
from structlog.testing import capture_logs

from pixrelay.simulator import Fault, PixivSimulator
from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.pixiv.models import Search
from pixrelay_scheduler.pixiv.oauth import Login
from pixrelay_scheduler.pixiv.transport import MAX_REPLY_BYTES
from pixrelay_shared.errors import UsageError


def token_calls(pixiv):
    return sum(request.path == "/auth/token" for request in pixiv.requests)


async def test_concurrent_runs_share_one_refresh(pixiv, connect):
    account = await connect()

    await asyncio.gather(*(account.session().autocomplete("sky") for _ in range(5)))

    assert (token_calls(pixiv), len(pixiv.api_requests)) == (1, 5)


async def test_a_token_is_renewed_before_it_expires(pixiv, session, clock):
    await session.autocomplete("sky")
    clock.advance(3500)

    await session.autocomplete("sea")

    assert (token_calls(pixiv), session.api_requests) == (2, 2)


async def test_runs_that_all_meet_a_dead_token_refresh_once_and_repeat(pixiv, connect):
    account = await connect()
    await account.is_premium()
    pixiv.expire_tokens()

    await asyncio.gather(*(account.session().autocomplete("sky") for _ in range(4)))

    assert token_calls(pixiv) == 2


async def test_a_fresh_token_that_is_refused_too_is_an_auth_failure(pixiv, session):
    pixiv.inject(Fault.status(401), count=None)

    with pytest.raises(errors.AuthFailed):
        await session.autocomplete("sky")

    assert (token_calls(pixiv), session.api_requests) == (2, 2)


async def test_a_bad_refresh_token_names_its_variable_and_is_tried_once_a_minute(
    pixiv, connect, clock
):
    session = (await connect(token="a-wrong-secret")).session()

    for wait, calls in [(0, 1), (30, 1), (31, 2)]:
        clock.advance(wait)
        with pytest.raises(errors.AuthFailed) as raised:
            await session.autocomplete("sky")
        assert token_calls(pixiv) == calls

    assert raised.value.status == 400
    assert "PIXIV_REFRESH_TOKEN" in raised.value.remedy
    assert "a-wrong-secret" not in raised.value.problem + raised.value.remedy


async def test_a_missing_refresh_token_sends_nothing(pixiv, connect):
    with pytest.raises(errors.AuthFailed, match="no Pixiv refresh token"):
        await (await connect(token=None)).is_premium()

    assert pixiv.requests == []


async def test_cloudflare_at_the_login_server_is_not_a_bad_token(pixiv, session):
    pixiv.inject(Fault.cloudflare(), path="/auth/token", count=4)

    with pytest.raises(errors.Unreachable, match="Cloudflare"):
        await session.autocomplete("sky")

    assert await session.autocomplete("sky") == ()


@pytest.mark.parametrize("premium", [False, True])
async def test_premium_is_read_from_the_token(connect, premium):
    with PixivSimulator(premium=premium) as pixiv:
        session = (await connect(base_url=pixiv.url)).session()

        assert await session.is_premium() is premium
        assert pixiv.api_requests == []


@pytest.mark.parametrize("paste", [lambda url: url, lambda url: f" {url.rpartition('=')[2]}\n"])
async def test_a_login_takes_the_callback_url_or_the_bare_code(pixiv, connect, paste):
    account, login = await connect(token=None), Login.begin()

    token = await account.finish_login(login, paste(pixiv.log_in(login.url)))

    assert token == pixiv.refresh_token


async def test_a_late_or_foreign_login_code_is_refused(pixiv, connect, clock):
    account, login = await connect(token=None), Login.begin()
    late = pixiv.log_in(login.url)
    clock.advance(31)

    for pasted in (late, pixiv.log_in(Login.begin().url)):
        with pytest.raises(errors.AuthFailed, match="login code") as raised:
            await account.finish_login(login, pasted)
        assert "30 seconds" in raised.value.remedy


async def test_requests_of_all_sessions_are_paced_with_jitter(connect, clock):
    account = await connect(request_pacing_ms=1000)

    await asyncio.gather(*(account.session().autocomplete("sky") for _ in range(6)))

    assert len(clock.sleeps) == 5
    assert all(1 <= gap <= 1.25 for gap in clock.sleeps)
    assert len(set(clock.sleeps)) > 1


async def test_a_clock_set_back_does_not_stall_requests(connect, clock):
    session = (await connect(request_pacing_ms=1000)).session()
    await session.autocomplete("sky")
    clock.advance(-3600)

    await session.autocomplete("sea")

    assert sum(clock.sleeps) <= 1.25


@pytest.mark.parametrize("status", [403, 429])
async def test_a_rate_limit_pauses_and_resumes_at_the_same_page(pixiv, session, clock, status):
    pixiv.populate(days=1, per_day=70)
    pixiv.inject(Fault.rate_limit(status), path="/v1/search", after=1)

    pages = [page async for page in session.search("illustration", Search("landscape"))]

    assert [len(page.works) for page in pages] == [30, 30, 10]
    assert [r.query.get("offset") for r in pixiv.api_requests] == [None, "30", "30", "60"]
    assert clock.sleeps == [60]


async def test_pauses_double_to_15_minutes_and_start_over_after_a_success(pixiv, connect, clock):
    session = (await connect(retries=6)).session()
    pixiv.inject(Fault.rate_limit(), count=6)
    await session.autocomplete("sky")
    pixiv.inject(Fault.rate_limit())

    await session.autocomplete("sea")

    assert clock.sleeps == [60, 120, 240, 480, 900, 900, 60]


async def test_a_run_that_gives_up_on_a_rate_limit_still_pauses_the_next(pixiv, connect, clock):
    account = await connect(retries=2)
    pixiv.inject(Fault.rate_limit(), count=3)

    with pytest.raises(errors.RateLimited):
        await account.session().autocomplete("sky")
    assert clock.sleeps == [60, 120]

    await account.session().autocomplete("sea")
    assert clock.sleeps == [60, 120, 240]


@pytest.mark.parametrize("fault", [Fault.status(500), Fault.disconnect(), Fault.cut()])
async def test_a_passing_fault_is_retried_with_backoff(pixiv, session, clock, fault):
    pixiv.inject(fault, count=3)

    with capture_logs() as logs:
        assert await session.autocomplete("sky") == ()

    assert clock.sleeps == [1, 2, 4]
    assert session.api_requests == 4
    assert "simulated-" not in str(logs)


@pytest.mark.parametrize(
    ("fault", "error", "requests"),
    [
        (Fault.status(500), errors.Transient, 4),
        (Fault.disconnect(), errors.Transient, 4),
        (Fault.status(400), errors.Transient, 1),
        (Fault.status(502), errors.Unreachable, 4),
        (Fault.status(504), errors.Unreachable, 4),
        (Fault.cloudflare(403), errors.Unreachable, 4),
        (Fault.cloudflare(503), errors.Unreachable, 4),
        (Fault.raw("Blocked", status=403, headers={"Server": "cloudflare"}), errors.Unreachable, 4),
        (Fault.raw("slow down", status=429), errors.RateLimited, 4),
        (Fault.status(403), errors.Forbidden, 1),
        (Fault.status(403, user_message="Rate Limit"), errors.Forbidden, 1),
        (Fault.status(404, message="work 429 by this author is gone"), errors.NotFound, 1),
        (Fault.raw("<html>"), errors.BadReply, 1),
        (Fault.raw("[]"), errors.BadReply, 1),
        (Fault.raw("{}"), errors.BadReply, 1),
        (Fault.raw('{"a":' + "[" * 100_000), errors.BadReply, 1),
        (Fault.raw("not gzip", headers={"Content-Encoding": "gzip"}), errors.BadReply, 1),
    ],
)
async def test_failures_are_classified_and_retried_only_if_that_can_help(
    pixiv, session, fault, error, requests
):
    pixiv.inject(fault, count=None)

    with pytest.raises(errors.PixivError) as raised:
        await anext(session.search("illustration", Search("sky")))

    assert type(raised.value) is error
    assert session.api_requests == len(pixiv.api_requests) == requests


async def test_an_oversized_reply_is_refused(pixiv, session):
    pixiv.inject(Fault.raw(b'{"tags":[]}'.ljust(MAX_REPLY_BYTES + 1)))

    with pytest.raises(errors.BadReply, match="exceeds 16 MiB"):
        await session.autocomplete("sky")


async def test_a_silent_server_times_out(pixiv, connect):
    session = (await connect(timeout_ms=500, retries=0)).session()
    pixiv.hold()

    with pytest.raises(errors.Transient) as raised:
        await session.autocomplete("sky")

    assert raised.value.timed_out


async def test_a_refused_connection_is_an_outage(connect, closed_port):
    account = await connect(base_url=f"http://127.0.0.1:{closed_port}")

    with pytest.raises(errors.Unreachable, match=f"127.0.0.1:{closed_port}"):
        await account.session().autocomplete("sky")


async def test_a_stuck_request_blocks_no_other_run_and_can_be_cancelled(pixiv, connect):
    account, gate = await connect(), pixiv.hold()
    stuck = asyncio.create_task(account.session().autocomplete("sky"))
    await asyncio.to_thread(gate.wait)

    assert await account.session().autocomplete("sea") == ()

    stuck.cancel()
    with pytest.raises(asyncio.CancelledError):
        await stuck


@pytest.mark.parametrize(
    "base_url", ["localhost:80", "ftp://localhost", "http://", "http://localhost:99999"]
)
async def test_a_bad_base_url_names_its_variable(connect, base_url):
    with pytest.raises(UsageError, match="PIXRELAY_PIXIV_BASE_URL"):
        await connect(base_url=base_url)
