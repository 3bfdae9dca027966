"""Variables change at the worst moments of an attempt."""

import pytest

from pixrelay_shared.events.delivery import AttemptStarted, RoutePaused
from tests.support.receiver import error

BEARER = {"Authorization": "Bearer ${TOKEN}"}


def when_an_attempt_starts(bench, change):
    """Make the change once, while the start of an attempt is being stored."""
    append, changes = bench.log.append, [change]

    async def appending(subject, event, **options):
        if isinstance(event, AttemptStarted) and changes:
            changes.pop()()
        return await append(subject, event, **options)

    bench.log.append = appending


@pytest.mark.parametrize("kind", ["route", "webhook"])
@pytest.mark.parametrize("broken", [{}, {"TOKEN": "two\nlines"}])
async def test_a_variable_lost_after_the_check_leaves_no_doubt(start, receiver, kind, broken):
    route = getattr(receiver, kind)(headers=BEARER, deduplicates=False)
    bench = await start(route, env={"TOKEN": receiver.token})
    when_an_attempt_starts(bench, lambda: setattr(bench.runtime, "env", broken))
    delivery = await bench.work()

    await bench.run(60)
    assert not (await bench.state(delivery)).may_have_arrived
    assert "TOKEN" in (await bench.pause()).remedy

    bench.runtime.env = {"TOKEN": receiver.token}
    await bench.run(60)
    assert await bench.status(delivery) == "confirmed"
    assert len(receiver.submissions + receiver.hooks) == 1


async def test_a_url_switched_off_after_the_check_leaves_no_doubt(start, receiver):
    url = receiver.route()["notificationUrl"]
    route = receiver.route(notificationUrl="${NOTICES}", deduplicates=False)
    bench = await start(route, env={"NOTICES": url})
    when_an_attempt_starts(bench, lambda: bench.runtime.env.update(NOTICES=""))
    notice = await bench.notice()

    await bench.run(60)

    assert (await bench.status(notice), receiver.notices) == ("discarded", [])


async def test_a_token_that_was_replaced_just_now_costs_no_failed_request(start, receiver):
    bench = await start(receiver.route(headers=BEARER), env={"TOKEN": "revoked"})
    bench.runtime.reread_secrets = lambda: bench.runtime.env.update(TOKEN=receiver.token)
    delivery = await bench.work()

    await bench.run()

    assert (await bench.status(delivery), len(receiver.submissions)) == ("confirmed", 1)
    assert bench.log.events(RoutePaused) == []


async def test_an_echo_of_a_token_that_was_replaced_meanwhile_is_masked(start, receiver):
    bench = await start(receiver.route(headers=BEARER), env={"TOKEN": "the-old-secret"})

    def echo(_request):
        bench.runtime.env["TOKEN"] = "the-new-secret"
        return error(400, "invalid_tags", "the-old-secret sent no tags")

    receiver.always(echo)
    await bench.work()

    await bench.run()

    stored = b"".join(record.raw for record in bench.log.records)
    assert b"*** sent no tags" in stored
    assert b"the-old-secret" not in stored
