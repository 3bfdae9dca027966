"""Records a log that holds every event type, with the state that it replays to.

A recording is for ever. When a release adds an event type, extend the story and record it under a
new name, with `RECORD_LOG=NAME pytest tests/audit/record_log.py`. Never rewrite an old one.
"""

import io
import json
import os
from datetime import timedelta

from PIL import Image

from pixrelay.simulator import Fault
from pixrelay_delivery.lanes.leftovers import LINGER
from pixrelay_scheduler.admin.audit.daily import DailySeal
from pixrelay_scheduler.admin.backfill import backfill
from pixrelay_scheduler.admin.backup.format import to_line
from pixrelay_scheduler.admin.blocks import block, unblock
from pixrelay_scheduler.admin.send import send
from pixrelay_scheduler.schedules.decider import Pause, Resume
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.slots.imports import end_import, start_import
from pixrelay_shared.deliveries import actions
from pixrelay_shared.eventlog.actors import Actor, acting
from pixrelay_shared.eventlog.log import append_last
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import delivery, history, subjects
from pixrelay_shared.events.audit import LogRestored
from pixrelay_shared.events.error import ErrorRecorded, ErrorResolved
from pixrelay_shared.events.routes import ConsumerRetired
from pixrelay_shared.events.values import WorkSummary
from tests.audit.recordings import RECORDINGS, state_of
from tests.cli.alerts.rig import ALERTS, Rig
from tests.scheduler.media.files import png
from tests.support.api import api_client
from tests.support.budget import budget, use_up
from tests.support.chats import Chat
from tests.support.receiver import CUT, error, ok
from tests.support.subscriber import Subscriber
from tests.support.telegram import GROUP_ID
from tests.support.world import TAG, target

DAY = 86400
KEY = "6f1c2b9e-3a4d-4e5f-8a6b-7c8d9e0f1a2b"
CHINESE = "雨停了以后，我们沿着河边慢慢地走回家，一路上谁也没有说话，只听见远处传来的钟声。" * 3


async def test_record(world):
    chapters = (
        _imported,
        _the_clock,
        _a_learnt_order,
        _a_troubled_delivery,
        _a_topic,
        _a_feed,
        _jobs,
        _by_hand,
        _a_wait_for_the_budget,
        _a_chat,
        _a_rename,
        _a_retirement,
        _a_stop,
    )
    for chapter in (*chapters, _a_subscriber, _an_alert):
        await chapter(world)
    await world.consumers.settle()
    await _a_restore_and_a_seal(world)

    name = os.environ["RECORD_LOG"]
    (RECORDINGS / f"{name}.jsonl").write_bytes(b"".join(map(to_line, world.log.records)))
    state = await state_of(world.log, world.projector)
    lines = (
        f"{json.dumps(key)}: {json.dumps(row, ensure_ascii=False)}" for key, row in state.items()
    )
    (RECORDINGS / f"{name}.state.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


async def _imported(world):
    long_ago, work = world.clock.now() - timedelta(days=2), WorkSummary(id=7, type="novel")
    slot_id = "old@2026-01-03T1000"
    facts = {
        subjects.imported_work("novel", 5): history.WorkImported(
            work_type="novel", work_id=5, routes=("bot",)
        ),
        subjects.imported_slot(slot_id): history.SlotImported(
            slot_id=slot_id, schedule_id="old", occurrence_at=long_ago, status="success"
        ),
        "history.reserve.old.cats.novel.7": history.ReserveImported(
            target_id="old", topic="cats", work=work, first_seen=long_ago.date()
        ),
    }
    source = history.ImportSource(path="data/pixiv-downloader.db", sha256="0" * 64)
    await start_import(world.log, source)
    for subject, fact in facts.items():
        await append_last(world.log, subject, fact, Cause("import"))
    await end_import(world.log, source)


async def _the_clock(world):
    world.add(title="雨上がり", pages=2)
    route = world.receiver.route(followReviews={"enabled": True})
    await world.start(routes={"bot": route})
    await world.scheduler.ticker.tick()
    for command in (Pause(), Resume()):
        await ScheduleStatuses(world.log).execute("daily", command, Cause("daily"))
        world.clock.advance(DAY)
        await world.scheduler.ticker.tick()
    await world.consumers.drain()
    world.receiver.reviews[0]["status"] = "published"
    await world.consumers.settle(reviews=True)
    world.clock.advance(60)


async def _a_learnt_order(world):
    """The published work gives the next scan a verdict to go by."""
    world.add(bookmarks=40, views=500)
    route = world.receiver.route(followReviews={"enabled": True})
    await world.start(routes={"bot": route}, learnFromReviews={"enabled": True})
    await world.run()
    world.receiver.reviews[-1]["status"] = "rejected"
    await world.consumers.settle(reviews=True)


async def _a_wait_for_the_budget(world):
    world.add()
    await world.start(network=budget(5))
    await use_up(world)
    await world.run()


async def _a_troubled_delivery(world):
    world.add(), world.add()
    known = ok(business_status="duplicate_existing", status="published", reused=True)
    refusals = (
        error(401, "invalid_token"),
        error(503, "recovery_in_progress"),
        error(400, "invalid_tags"),
    )
    world.receiver.answer(known, *refusals)
    world.pixiv.inject(Fault.status(503), path="/v1/search", count=4)
    await world.start()
    await world.run()
    await actions.retry(world.log, world.log.events(delivery.DeliveryDeadLettered)[0].delivery)
    await world.consumers.settle()
    recorded = next(r for r in world.log.records if isinstance(r.event, ErrorRecorded))
    await append_last(
        world.log, recorded.subject, ErrorResolved(error_id=recorded.seq), recorded.as_cause
    )


async def _a_topic(world):
    profile = {"primary": ["猫"], "inventory": {"enabled": True, "reserveSize": 2}}
    topic = {
        "mode": "topic",
        "tag": None,
        "topicProfile": profile,
        "topicDiscovery": {"maxTags": 1},
    }
    novels = target(id="novels", type="novel", tag="猫", languageFilter="chinese")
    await world.start(
        target(id="cats", aiMetadataCheck=True, **topic),
        novels,
        nearDuplicates={"enabled": True},
        supplyForecast={"notifyUnderDays": 1},
    )
    yesterday = {"tags": ["猫"], "created": world.clock.now() - timedelta(days=1)}
    original = world.add(bookmarks=90, **yesterday)
    world.add(bookmarks=99, page_bytes=png(Software="NovelAI"), **yesterday)
    world.pixiv.add_novel(text=CHINESE, **yesterday)
    await world.run()
    copy = io.BytesIO()
    Image.open(io.BytesIO(original.page(0))).convert("RGB").save(copy, "JPEG")
    world.add(bookmarks=95, page_bytes=copy.getvalue(), **yesterday)
    world.configure(
        target(id="cats", **topic),
        nearDuplicates={"enabled": True},
        supplyForecast={"notifyUnderDays": 5},
    )
    world.clock.advance(DAY)
    world.add(
        bookmarks=95,
        page_bytes=copy.getvalue(),
        **yesterday | {"created": world.clock.now() - timedelta(days=1)},
    )
    await world.run()
    for _ in range(6):
        world.add(**yesterday | {"created": world.clock.now() - timedelta(days=1)})
    await world.run()


async def _a_feed(world):
    await world.start(target(id="new", tag=None, mode="artists", userIds=[77]))
    world.pixiv.add_illust(author_id=77)
    world.pixiv.add_illust(author_id=77, visible=False)
    await world.run()
    await world.run()


async def _jobs(world):
    world.add(tags=[TAG], created=world.clock.now())
    await world.start(schedulerRuntime={"mode": "external"})
    task = {
        "protocol_version": "1",
        "job_type": "candidate_search",
        "idempotency_key": KEY,
        "params": {},
    }
    async with api_client(world, "manual-token") as client:
        world.receiver.ready = False
        job = (await client.post("/jobs", json=task)).json()["job"]
        await world.consumers.drain()
        await client.post(f"/jobs/{job['job_id']}/cancel")
        world.receiver.ready = True
        await world.consumers.settle()
        first = (await client.get(job["events_url"])).json()["events"][0]
        await client.post(f"{job['events_url']}/ack", json={"ack_through": first["event_id"]})
        await client.post(
            "/internal/targets/art/recover", json={"requestId": KEY, "retryMode": "relaxed"}
        )
        await world.consumers.settle()


async def _by_hand(world):
    """A work is sent and sent again, a block withdraws the repeat, and two days are backfilled."""
    await world.start()
    log, config, now, work = world.log, world.runtime.config, world.clock.now, str(world.add().id)
    with acting(Actor("ada@host", "command line")):
        await send(log, config, world.env, now(), [work], "art")
    await world.consumers.settle()
    world.receiver.ready = False
    await send(log, config, world.env, now(), [work], "art", again=True)
    await world.consumers.drain()
    await block(log, world.projector.query, config, now(), "work", work)
    await unblock(log, config, "work", work)
    world.receiver.ready = True
    days = (now() - timedelta(days=32), now() - timedelta(days=30))
    await backfill(log, config, world.env, now(), config.schedule("daily"), *days)
    await world.consumers.settle()


async def _a_chat(world):
    """A group has moved, and the answer to the second of three albums is lost."""
    world.add(tags=["海"], pages=21)
    with Chat("telegramChannel", world.clock.now) as chat:
        chat.fake.is_moved = True
        chat.meddle = lambda request: chat.lose_answer(request) if len(chat.posts) == 1 else None
        routes = {"bot": world.receiver.route(), "chat": chat.route(chatId=str(GROUP_ID))}
        await world.start(target(tag="海", delivery={"target": "chat"}), routes=routes)
        await world.run()
        dead = world.log.events(delivery.DeliveryDeadLettered)[-1]
        await actions.confirm(world.log, dead.delivery)
        await world.consumers.settle()
        assert len(chat.posts) == 3


async def _a_rename(world):
    """To a route that does not deduplicate, and that then loses an answer."""
    world.add(tags=[TAG], created=world.clock.now())
    world.clock.advance(60)
    world.receiver.answer(CUT)
    routes = {"renamed": world.receiver.route(deduplicates=False)}
    await world.start(target(delivery={"target": "renamed"}), routes=routes)
    await world.run()
    await actions.confirm(world.log, world.log.events(delivery.DeliveryDeadLettered)[-1].delivery)
    await world.consumers.settle()


async def _a_retirement(world):
    """The consumers of the names that have left the config go."""
    await world.delivery.sync_routes()
    world.clock.advance(LINGER.total_seconds())
    await world.delivery.sync_routes()
    assert world.log.events(ConsumerRetired)


async def _a_restore_and_a_seal(world):
    now, events = world.clock.now(), await world.log.head()
    restored = LogRestored(at=now, backup_of=now, events=events, appended=events, given_up=0)
    with acting(Actor("ada@host", "command line", "the disk broke")):
        await append_last(world.log, subjects.restore(now), restored, Cause("restore"))
    await DailySeal(world.runtime).seal_if_due()


async def _an_alert(world):
    """Its service is down at first."""
    world.configure(alerts=ALERTS)
    rig = Rig(world)
    rig.add().faults, rig.down = {"postgres:"}, {0}
    await rig.run(360, step=30)
    rig.down = set()
    await rig.run(600, step=30)
    await rig.close()


async def _a_stop(world):
    await world.start(
        schedule={"maxConsecutiveFailures": 1}, pixiv={"refreshToken": "a-revoked-token"}
    )
    world.clock.advance(60)
    await world.run()


async def _a_subscriber(world):
    with Subscriber(world.clock.now) as subscriber:
        subscription = subscriber.subscription(events=["ReviewOutcome"], start="beginning")
        await world.start(subscriptions=[subscription])
        await world.delivery.request_events()
        await world.consumers.settle()
