"""The reads: filters, cursors, and what a reader is told when something is away."""

import json

from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_shared.eventlog.records import decode


async def walk(api, name, **filters):
    """Follow the cursors to the end, and return every row."""
    rows, cursor = [], ""
    while cursor is not None:
        answer = await api.get(f"/{name}", params=filters | {"cursor": cursor})
        assert answer.status_code == 200, answer.text
        rows += answer.json()[name]
        cursor = answer.json()["next_cursor"]
        assert answer.json()[name] or not rows, "a cursor led to an empty page"
    return rows


async def column(api, name, field, **filters):
    return [row[field] for row in await walk(api, name, **{"limit": 2} | filters)]


async def test_each_list_is_filtered_and_paged(world, api, week):
    async def slots(**filters):
        return [week.index(id) for id in await column(api, "slots", "slot_id", **filters)]

    assert await slots() == await slots(schedule="daily") == [4, 3, 2, 1, 0]
    assert await slots(status="success") == [4, 2, 0]
    assert await slots(since="2026-01-06T02:00Z", until="2026-01-08T02:00Z") == [2, 1]
    assert await slots(schedule="weekly") == []
    unencoded = await api.get("/slots?since=2026-01-09T10:00+08:00")
    assert [each["slot_id"] for each in unencoded.json()["slots"]] == week[4:]

    async def works(**filters):
        return await column(api, "works", "work_id", **filters)

    assert await works() == await works(target="art", route="bot") == [104, 102, 101, 100]
    assert await works(artist="https://www.pixiv.net/users/7") == [104, 102, 100]
    assert await works(search="夕焼け 2") == [102]
    assert await works(since="2026-01-06", until="2026-01-09") == [102, 101]
    assert await works(verdict="rejected") == await works(route="other") == []
    [warning] = (await api.get("/works?target=arts&route=bot")).json()["warnings"]
    assert warning.endswith("Did you mean art?")

    ids = await column(api, "deliveries", "id")
    assert ids == sorted(set(ids), reverse=True) == await column(api, "deliveries", "id", limit=200)
    assert await column(api, "deliveries", "work_id", status="dead") == [101]
    assert set(await column(api, "deliveries", "slot_id", slot=week[2])) == {week[2]}
    assert await column(api, "deliveries", "id", route="other") == []

    errors = await walk(api, "errors", limit=1)
    newest = errors[0]
    assert errors == await walk(api, "errors", resolved="false")
    assert await walk(api, "errors", resolved="true") == []
    assert newest in await walk(api, "errors", since=newest["created_at"])
    assert newest not in await walk(api, "errors", until=newest["created_at"])
    for name in ("error_type", "stage", "bot_id"):
        alike = [each for each in errors if newest[name] in (None, each[name])]
        assert await walk(api, "errors", **{name: newest[name]}) == alike


async def test_events_come_as_they_are_stored_and_every_filter_agrees_with_the_log(
    world, api, week
):
    records = world.log.records
    start, end = records[len(records) // 3].time, records[2 * len(records) // 3].time
    types = ["SlotOutcome", "pixrelay.WorkClaimed.v1"]
    cases = [
        ({"type": types}, lambda r: r.name in ("SlotOutcome", "WorkClaimed")),
        ({"slot": week[1]}, lambda r: r.correlation_id == week[1]),
        ({"since": start.isoformat()}, lambda r: r.time >= start),
        ({"until": end.isoformat()}, lambda r: r.time < end),
    ]

    everything = await walk(api, "events", limit=40)

    assert [each["event"] for each in everything] == [json.loads(each.raw) for each in records]
    assert all(each["description"] for each in everything)
    for chosen in ([0], [1], [2, 3], [0, 1], [0, 2, 3], [1, 2], [0, 1, 2, 3]):
        filters = {name: value for n in chosen for name, value in cases[n][0].items()}
        wanted = [r.seq for r in records if all(cases[n][1](r) for n in chosen)]
        limit = max(len(wanted) // 3, 1)
        assert await column(api, "events", "seq", limit=limit, **filters) == wanted != [], filters


async def test_a_cursor_neither_repeats_nor_skips_while_the_log_grows(world, api, week):
    first = (await api.get("/slots?limit=2")).json()
    last_seq = world.log.records[-1].seq
    await world.run()

    second = (await api.get(f"/slots?limit=2&cursor={first['next_cursor']}")).json()
    since = (await api.get(f"/events?limit=200&cursor={last_seq}")).json()

    assert [each["slot_id"] for each in second["slots"]] == [week[2], week[1]]
    assert [each["seq"] for each in since["events"]] == [
        r.seq for r in world.log.records[last_seq:]
    ]


async def test_a_reader_sees_one_slot_and_one_work(world, api):
    world.add(id=100, title="夕焼け")
    slot_id = (await world.run()).slot_id
    await world.thumbnails.write()
    api.headers["Authorization"] = "Bearer read-token"

    slot = (await api.get(f"/slots/{slot_id}")).json()
    [target] = (await api.get(f"/slots/{slot_id}/explanation")).json()["targets"]
    story = (await api.get("/works/illustration/100")).json()
    thumbnail = await api.get("/works/illustration/100/thumbnail")

    assert (slot["status"], slot["works"][0]["title"]) == ("success", "夕焼け")
    assert [each["work"]["id"] for each in target["winners"]] == [100]
    assert [(each["route"], each["status"]) for each in story["sends"]] == [("bot", "confirmed")]
    assert (thumbnail.headers["content-type"], thumbnail.content[:2]) == ("image/jpeg", b"\xff\xd8")


async def test_a_message_that_is_no_event_is_listed_all_the_same(world, api):
    world.log.records.append(decode(len(world.log.records) + 1, "stray.message", b"\xff{"))

    *_, stray = await walk(api, "events")

    assert (stray["event"]["type"], stray["event"]["data_base64"]) == (
        "pixrelay.Unreadable",
        "/3s=",
    )


async def test_without_postgres_lists_are_unavailable_and_actions_still_work(world, api, tmp_path):
    world.projector = Projector(Database(f"postgresql:///none?host={tmp_path}", "none"), world.log)

    names = ("slots", "works", "deliveries", "paused-routes", "schedules", "errors", "events")
    reads = [await api.get(f"/{name}") for name in names]
    paused = await api.post("/schedules/daily/pause")
    blocked = await api.post("/blocks", json={"kind": "tag", "value": "広告"})

    assert {(each.status_code, each.json()["code"]) for each in reads} == {(503, "unavailable")}
    assert "cannot use PostgreSQL" in reads[0].json()["error"]
    assert (paused.status_code, blocked.json()["withdrawals"]) == (200, None)
    assert len((await api.get("/blocks")).json()["blocks"]) == 1
