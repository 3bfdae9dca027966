"""From a public event in the log to a subscriber, through its outages and changes of config."""

import asyncio
import json
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from pixrelay_delivery.lanes.event_requester import MOST_OPEN
from pixrelay_scheduler.admin import subscriptions as admin
from pixrelay_scheduler.admin.audit.daily import DailySeal
from pixrelay_scheduler.admin.deliveries import choose_dead_letters
from pixrelay_scheduler.admin.drain import drain
from pixrelay_scheduler.reports.deliveries import list_deliveries
from pixrelay_scheduler.reports.subscriptions import list_subscriptions
from pixrelay_shared.deliveries import actions
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.audit import LogSealed
from pixrelay_shared.events.catalogue import PUBLIC_TYPES
from pixrelay_shared.events.delivery import DeliveryDeadLettered, DeliveryDiscarded, RoutePaused
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.request import EventRequested
from pixrelay_shared.events.values import WorkSummary
from tests.support.api import api_client
from tests.support.receiver import CUT, WEBHOOK, Reply
from tests.support.subscriber import NEXT_SECRET, SECRET, Subscriber

HOUR = 3600


@pytest.fixture
def crm(world):
    with Subscriber(world.clock.now) as running:
        yield running


async def flow(world, seconds=0):
    """Do as the host does: request new events and handle messages, until both rest."""
    await world.delivery.request_events()
    await world.consumers.settle(within=seconds)
    while True:
        head = await world.log.head()
        has_more = await world.delivery.request_events()
        await world.consumers.drain()
        if head == await world.log.head() and not has_more:
            return


async def publish(world, number=1):
    """Append public events with no slot run, a second apart, and return their ids."""
    ids = []
    for _ in range(number):
        world.clock.advance(1)
        now, id = world.clock.now(), await world.log.head()
        verdict = ReviewOutcome(
            slot_id="",
            schedule_id="daily",
            target_id="art",
            route="bot",
            work=WorkSummary(id=id, type="illustration"),
            review_id=str(id),
            verdict="published",
            detail="",
            submitted_at=now,
            seen_at=now,
        )
        subject = f"verdict.bot.%.art.illustration-{id}"
        ids.append((await world.log.append(subject, verdict, after=0, cause=Cause(""))).id)
    return ids


def public(world):
    return [record for record in world.log.records if record.type in PUBLIC_TYPES]


async def listed(world):
    rows = await list_subscriptions(world.log, world.projector.query, world.runtime.config)
    return [(row.id, row.status, row.behind, row.waiting, row.dead) for row in rows]


async def replay(world, since):
    return await admin.replay(world.log, world.runtime.config, "crm", since)


async def skip(world, id="crm"):
    return await admin.skip(world.log, world.projector.query, world.clock, world.runtime.config, id)


async def test_each_public_event_is_posted_as_it_is_stored_and_no_other(world, crm):
    route = world.receiver.route(followReviews={"enabled": True})
    subscription = crm.subscription(headers={"X-Gateway": "open"})
    await world.start(routes={"bot": route}, subscriptions=[subscription])
    world.add(title="夜明け\n")
    await world.run()
    world.receiver.reviews[0]["status"] = "published"
    await world.consumers.settle(reviews=True)

    await flow(world)

    events = public(world)
    assert [each.name for each in events] == ["DeliveryOutcome", "SlotOutcome", "ReviewOutcome"]
    assert [each.body for each in crm.requests] == [each.raw for each in events]
    assert [each.headers["webhook-id"] for each in crm.taken] == [each.id for each in events]
    headers = crm.taken[0].headers
    assert headers["content-type"] == "application/cloudevents+json; charset=utf-8"
    assert headers["x-gateway"] == "open"
    rows = await list_deliveries(world.projector.query, "confirmed", route="crm")
    assert [row.item for row in reversed(rows)] == [f"{e.name}-{e.seq}" for e in events]


async def test_the_daily_seal_is_posted_and_its_delivery_makes_no_other(world, crm):
    await world.start(subscriptions=[crm.subscription(events=["LogSealed"])])
    world.clock.advance(24 * HOUR)

    for _ in range(3):
        await DailySeal(world.runtime).seal_if_due()
        await flow(world)

    [seal] = world.log.events(LogSealed)
    assert [each.json["data"]["seal"] for each in crm.taken] == [seal.seal]


async def test_events_chooses_types_by_either_name(world, crm):
    with Subscriber(world.clock.now) as other:
        await world.start(
            subscriptions=[
                crm.subscription(events=["SlotOutcome"]),
                other.subscription(id="other", events="pixrelay.DeliveryOutcome.v1"),
            ]
        )
        world.add()
        await world.run()

        await flow(world)

    assert [each.json["type"] for each in crm.taken] == ["pixrelay.SlotOutcome.v1"]
    assert [each.json["type"] for each in other.taken] == ["pixrelay.DeliveryOutcome.v1"]


@pytest.mark.parametrize(("keys", "first"), [({}, 2), ({"start": "beginning"}, 0)])
async def test_it_starts_from_now_or_from_the_beginning_and_only_once(world, crm, keys, first):
    await world.start()
    ids = await publish(world, 2)
    await world.start(subscriptions=[crm.subscription(**keys)])
    ids += await publish(world)
    await flow(world)

    ids += await publish(world)
    await world.start(subscriptions=[crm.subscription(start="beginning")])
    await flow(world)

    assert crm.ids == ids[first:]


async def test_now_is_when_the_scheduler_saw_it_even_with_no_delivery_service(world, crm):
    await world.start()
    world.configure(subscriptions=[crm.subscription()])
    await world.scheduler.start()
    ids = await publish(world)

    await world.start_another_delivery_service()
    await flow(world)

    assert crm.ids == ids


async def test_a_drain_neither_waits_for_a_subscriber_nor_counts_it(world, crm):
    await world.start(subscriptions=[crm.subscription()])
    await publish(world)
    await world.delivery.request_events()
    assert not await world.consumers.has_unread_requests()

    tally, _ = await asyncio.gather(drain(world.runtime), world.consumers.drain())

    assert (len(crm.taken), tally.processed) == (1, 0)


async def test_a_long_outage_costs_no_attempt_and_delays_nothing_else(world, crm):
    with Subscriber(world.clock.now) as other:
        await world.start(subscriptions=[crm.subscription(), other.subscription(id="other")])
        crm.stop()
        await publish(world, MOST_OPEN + 20)
        world.add()
        await world.fire()
        await flow(world)

        ids = [record.id for record in public(world)]
        assert (len(world.reviewed), len(world.receiver.outcomes), other.ids) == (1, 1, ids)
        assert await listed(world) == [
            ("crm", "paused", 22, MOST_OPEN, 0),
            ("other", "active", 0, 0, 0),
        ]
        [pause] = world.log.events(RoutePaused)
        assert pause.problem.startswith('subscription "crm" is paused: the receiver does not')

        crm.start()
        await flow(world, 60)

    assert crm.ids == ids


@pytest.mark.parametrize("reply", [Reply(500), Reply(400), Reply(408), Reply(422), CUT])
async def test_a_failure_is_retried_with_the_same_id_and_a_new_signature(world, crm, reply):
    await world.start(subscriptions=[crm.subscription()])
    crm.answer(*[reply] * 6, path=WEBHOOK)
    [id] = await publish(world)

    await flow(world, HOUR)

    assert [each.headers["webhook-id"] for each in crm.hooks] == [id] * 7
    assert (crm.ids, world.log.events(RoutePaused)) == ([id], [])


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "unauthorized"), (403, "unauthorized"), (429, "rate_limited")]
    + [(status, "misconfigured") for status in (301, 404, 405, 410)],
)
async def test_a_fault_of_the_subscriber_pauses_its_lane(world, crm, status, cause):
    await world.start(subscriptions=[crm.subscription()])
    crm.always(Reply(status), path=WEBHOOK)
    ids = await publish(world, 2)
    await flow(world, HOUR)
    assert (await paused(world.log, "crm", "event")).cause == cause

    crm.always(None, path=WEBHOOK)
    await flow(world, 301)

    assert sorted(crm.ids) == sorted(ids)


@pytest.mark.parametrize("status", [429, 503])
async def test_it_honours_retry_after(world, crm, status):
    await world.start(subscriptions=[crm.subscription()])
    crm.answer(Reply(status, headers={"Retry-After": "90"}), path=WEBHOOK)
    ids = await publish(world, 2)

    await flow(world, 89)
    assert len(crm.requests) == 1

    await flow(world, 3)
    assert sorted(crm.ids) == sorted(ids)


@pytest.mark.parametrize("has_a_slot", [True, False])
async def test_a_dead_letter_is_an_error_that_reaches_no_subscriber(world, crm, has_a_slot):
    await world.start(subscriptions=[crm.subscription(events=["SlotOutcome", "ReviewOutcome"])])
    crm.always(Reply(500), path=WEBHOOK)
    await (world.run() if has_a_slot else publish(world))
    before, notices = public(world), len(world.receiver.requests)

    await flow(world, 72 * HOUR)

    [dead], [error] = world.log.events(DeliveryDeadLettered), world.log.events(ErrorRecorded)[-1:]
    assert "to crm: 12 attempts failed" in error.diagnosis.message
    assert await listed(world) == [("crm", "active", 0, 0, 1)]
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    async with api_client(world, "admin-token") as client:
        page = (await client.get("/dashboard")).text
    assert ("To <bdi>crm</bdi>" in page, "no slot" in page) == (True, not has_a_slot)

    crm.always(None, path=WEBHOOK)
    await actions.retry(world.log, dead.delivery)
    await flow(world)
    await world.restart()
    await flow(world)

    assert crm.ids == [each.id for each in before]
    assert (public(world), len(world.receiver.requests)) == (before, notices)


@pytest.mark.parametrize(
    ("secret", "during"),
    [
        ("${A}", {"A": f"{NEXT_SECRET}\r\n{SECRET}\r\n"}),
        ("${A}", {"A": f"{SECRET}, {NEXT_SECRET}"}),
        (["${A}", "${B}"], {"A": SECRET, "B": NEXT_SECRET.removeprefix("whsec_")}),
    ],
)
async def test_a_secret_is_rotated_with_no_failed_request(world, crm, secret, during):
    world.env |= {"A": SECRET.rstrip("="), "B": ""}
    await world.start(subscriptions=[crm.subscription(secret=secret)])
    after = {"A": NEXT_SECRET, "B": ""}

    for env, known in (({}, SECRET), (during, SECRET), ({}, NEXT_SECRET), (after, NEXT_SECRET)):
        world.env |= env
        crm.secret = known
        await publish(world)
        await flow(world)

    assert [each.headers["webhook-signature"].count("v1,") for each in crm.taken] == [1, 2, 2, 1]
    assert crm.requests == crm.taken


@pytest.mark.parametrize("env", [{}, {"KEY": " "}, {"KEY": "correct horse!"}, {"KEY": "whsec_"}])
async def test_nothing_is_posted_without_a_usable_secret(world, crm, env):
    world.env |= env
    await world.start(subscriptions=[crm.subscription(secret="${KEY}")])
    ids = await publish(world)
    await flow(world, 60)
    assert "KEY" in (await paused(world.log, "crm", "event")).remedy
    assert crm.requests == []

    world.env["KEY"] = SECRET
    await flow(world, 60)

    assert crm.ids == ids


async def test_neither_its_url_nor_a_secret_is_stored_or_logged(world, crm):
    world.env |= {"URL": f"{crm.base_url}/in/path-secret?k=query-secret"}
    world.env |= {"KEYS": f"{SECRET}\n{NEXT_SECRET}"}
    secrets = ["path-secret", "query-secret", SECRET[6:-4], NEXT_SECRET[6:-4]]
    echo = {"error": f"path-secret query-secret {SECRET} {NEXT_SECRET}"}
    crm.answer(Reply(401, echo), Reply(500, echo), path="/in/path-secret")
    with capture_logs() as lines:
        await world.start(subscriptions=[crm.subscription(url="${URL}", secret="${KEYS}")])
        await publish(world)
        await flow(world, 60)

    stored = "".join(each.raw.decode() for each in world.log.records)
    assert len(crm.taken) == 1
    assert f'"origin":"{crm.base_url}"' in stored
    assert [each for each in secrets if each in f"{stored}{lines}"] == []


async def test_a_replay_posts_the_same_events_again_from_its_time(world, crm):
    await world.start()
    ids = await publish(world, 2)
    since = world.clock.now()
    await world.start(subscriptions=[crm.subscription()])
    ids += await publish(world)
    await flow(world)

    assert await replay(world, since) == 2
    ids += await publish(world)
    await flow(world)
    assert crm.ids == [ids[2], *ids[1:]]

    assert await replay(world, since) == 3
    await world.restart()
    await flow(world)
    assert crm.ids[4:] == ids[1:]

    assert await replay(world, world.clock.now() + timedelta(seconds=1)) == 0


async def test_a_replay_passes_over_nothing_that_is_still_owed(world, crm):
    await world.start(subscriptions=[crm.subscription()])
    ids = await publish(world, 3)

    await replay(world, world.clock.now())
    await flow(world)

    assert crm.ids == ids


async def test_a_request_that_a_replica_made_before_it_saw_the_replay_does_not_end_it(world, crm):
    await world.start(subscriptions=[crm.subscription()])
    [old], since = await publish(world), world.clock.now()
    await flow(world)
    [new], batches = await publish(world), world.log.batches

    async def replay_meanwhile(*filters, **options):
        world.log.batches = batches
        await replay(world, since)
        async for batch in batches(*filters, **options):
            yield batch

    world.log.batches = replay_meanwhile
    await world.delivery.request_events()
    await world.restart()
    await flow(world)

    assert crm.ids == [old, new, old, new]


async def test_two_replicas_and_a_crash_request_each_event_once(world, crm):
    await world.start(subscriptions=[crm.subscription()])
    first, ids, append = world.delivery, await publish(world, 3), world.log.append
    world.crash_after(EventRequested)
    with pytest.raises(SystemError):
        await first.request_events()
    world.log.append = append

    await world.start_another_delivery_service()
    await flow(world)
    await first.request_events()
    await flow(world)

    assert crm.ids == ids


async def test_a_removed_subscription_leaves_nothing_and_goes_on_if_it_returns(world, crm):
    await world.start(subscriptions=[crm.subscription()])
    ids = await publish(world)
    await flow(world)

    await world.start()
    ids += await publish(world)
    await flow(world, HOUR)
    assert (await listed(world), await world.consumers.idle(), crm.ids) == ([], True, ids[:1])

    await world.start(subscriptions=[crm.subscription()])
    await flow(world)
    assert crm.ids == ids


async def test_what_waits_for_a_removed_subscription_is_kept_until_it_is_skipped(world, crm):
    await world.start(subscriptions=[crm.subscription()])
    crm.stop()
    await publish(world, 2)
    await flow(world)
    await world.start()
    await publish(world)
    await flow(world, 60)
    assert await listed(world) == [("crm", "removed", 0, 2, 0)]
    assert "subscriptions skip crm" in (await paused(world.log, "crm", "event")).remedy

    assert await skip(world) == (2, 0)
    await flow(world, 60)
    world.clock.advance(60)
    await world.delivery.sync_routes()
    assert (await listed(world), await paused(world.log, "crm", "event")) == ([], None)

    crm.start()
    await world.start(subscriptions=[crm.subscription()])
    ids = await publish(world)
    await flow(world)
    assert crm.ids == ids


async def test_a_renamed_subscription_keeps_its_place_and_its_waiting_events(world, crm):
    await world.start(subscriptions=[crm.subscription(start="beginning")])
    ids = await publish(world)
    await flow(world)
    crm.stop()
    ids += await publish(world)
    await flow(world)
    ids += await publish(world)

    await world.start(subscriptions=[crm.subscription(id="new", renamedFrom="crm")])
    assert await listed(world) == [("new", "active", 1, 1, 0)]
    crm.start()
    await flow(world, 60)

    assert crm.ids == ids


async def test_a_renamed_subscription_keeps_its_dead_letters(world, crm):
    await world.start(subscriptions=[crm.subscription()])
    crm.always(Reply(500), path=WEBHOOK)
    await publish(world)
    await flow(world, 72 * HOUR)

    await world.start(subscriptions=[crm.subscription(id="new", renamedFrom="crm")])

    log, query, config = world.log, world.projector.query, world.runtime.config
    [id], _ = await choose_dead_letters(log, query, config, world.env, "retry", "new")
    assert (await log.get(id)).event.delivery.route == "crm"


async def test_a_former_id_that_never_was_is_reported(world, crm):
    with capture_logs() as lines:
        await world.start(subscriptions=[crm.subscription(renamedFrom="typo")])

    [warning] = [line for line in lines if line["log_level"] == "warning"]
    assert 'there never was a "typo"' in warning["event"]


async def test_an_unknown_id_is_refused_with_a_hint(world, crm):
    await world.start(subscriptions=[crm.subscription()])

    with pytest.raises(UsageError, match='did you mean "crm"'):
        await skip(world, "CRM")


async def test_a_newer_versions_public_event_is_posted_and_junk_is_not(world, crm):
    await world.start(subscriptions=[crm.subscription()])
    await publish(world)
    await flow(world)
    newer = json.loads(public(world)[0].raw) | {"id": "new", "type": "pixrelay.ReviewOutcome.v2"}
    world.log.append_raw("verdict.a.b.c.junk", b"junk")
    world.log.append_raw("unheard.of", json.dumps(newer | {"id": "internal"}).encode())
    world.log.append_raw("verdict.a.b.c.d", json.dumps(newer).encode())

    await flow(world)

    assert crm.ids[1:] == ["new"]


async def test_an_event_that_a_restore_gave_up_is_discarded(world, crm):
    await world.start(subscriptions=[crm.subscription()])
    await publish(world)
    await world.delivery.request_events()
    world.log.records[public(world)[0].seq - 1] = world.log.records[0]

    await flow(world)

    assert "the log has lost event" in world.log.events(DeliveryDiscarded)[0].why
    assert crm.requests == []
