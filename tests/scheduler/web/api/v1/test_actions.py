"""Each action reaches the log, records its caller, and says when it does not apply."""

import asyncio

import pytest

from pixrelay_shared.deliveries import actions
from pixrelay_shared.deliveries.decider import UnderWay
from pixrelay_shared.eventlog.actors import Actor
from pixrelay_shared.events.slot import SlotOpened
from tests.support.receiver import CUT, error
from tests.support.world import target


def refusal(answer):
    return answer.status_code, answer.json()["code"]


async def dead_letters(api):
    rows = (await api.get("/deliveries?status=dead")).json()["deliveries"]
    return sorted(row["id"] for row in rows)


async def fail(world, api, *replies):
    """Run a slot with one dead letter for each reply, and return their ids."""
    for _ in replies:
        world.add()
    world.receiver.answer(*replies)
    await world.run()
    return await dead_letters(api)


async def test_dead_letters_are_retried_and_discarded_singly_and_in_bulk(world, api):
    world.configure(target(limit=5))
    one, two, three, four, five = await fail(world, api, *[error(400, "invalid_tags")] * 5)

    unknown = await api.post("/deliveries/discard", json={"ids": [one, 999_999]})
    assert (refusal(unknown), len(await dead_letters(api))) == ((404, "not_found"), 5)

    assert (await api.post(f"/deliveries/{one}/retry")).json() == {"done": [one], "left": []}
    assert (await api.post(f"/deliveries/{two}/discard")).json()["done"] == [two]
    assert refusal(await api.post(f"/deliveries/{two}/retry")) == (409, "refused")
    assert refusal(await api.post(f"/deliveries/{three}/confirm")) == (409, "refused")
    await world.consumers.settle()
    some = await api.post("/deliveries/discard", json={"ids": [two, three, three]})
    assert some.json() == {"done": [three], "left": [{"id": two, "why": "it is already settled"}]}
    assert (await api.post("/deliveries/retry", json={"route": "other"})).json()["done"] == []
    assert (await api.post("/deliveries/retry", json={"route": "bot"})).json()["done"] == [
        four,
        five,
    ]
    await world.consumers.settle()

    assert (len(world.reviewed), await dead_letters(api)) == (3, [])
    [first, *_] = errors = (await api.get("/errors")).json()["errors"]
    resolved = [(await api.post(f"/errors/{first['id']}/resolve")).json() for _ in range(2)]
    assert resolved[0] == resolved[1]
    assert len((await api.get("/errors?resolved=false")).json()["errors"]) < len(errors)


async def test_a_bulk_retry_leaves_what_may_have_arrived(world, api):
    world.configure(routes={"bot": world.receiver.route(deduplicates=False)})
    [uncertain] = await fail(world, api, CUT)

    [left] = (await api.post("/deliveries/retry", json={"all": True})).json()["left"]
    confirmed = await api.post(f"/deliveries/{uncertain}/confirm")

    assert (left["id"], "may have arrived" in left["why"]) == (uncertain, True)
    assert (confirmed.json()["done"], await dead_letters(api)) == ([uncertain], [])


@pytest.mark.parametrize("action", ["confirm", "retry"])
async def test_an_answer_is_only_for_the_message_that_it_names(world, api, discord, action):
    await world.start(routes={"bot": discord.route()})
    discord.answer(discord.lose_answer)
    world.add(pages=5, size=(8, 8))
    await world.run()
    [id] = await dead_letters(api)

    other, meant = [
        await api.post(f"/deliveries/{id}/{action}", json={"message": n}) for n in (2, 1)
    ]

    assert (refusal(other), meant.json()["done"]) == ((409, "refused"), [id])


async def test_an_attempt_under_way_does_not_hold_up_a_bulk_discard(world, api, monkeypatch):
    world.configure(target(limit=3))
    one, busy, three = await fail(world, api, *[error(400, "invalid_tags")] * 3)
    held, discard = (await world.log.get(busy)).event.delivery, actions.discard

    async def discard_unless_held(log, delivery, *rest):
        if delivery == held:
            raise UnderWay("attempt 2 of this delivery is under way")
        return await discard(log, delivery, *rest)

    monkeypatch.setattr(actions, "discard", discard_unless_held)
    acted = (await api.post("/deliveries/discard", json={"all": True})).json()

    assert acted["done"] == [one, three]
    assert acted["left"] == [{"id": busy, "why": "attempt 2 of this delivery is under way"}]


async def test_a_schedule_is_paused_resumed_and_triggered_in_the_callers_name(world, api):
    async def paused():
        rows = (await api.get("/schedules?status=paused")).json()["schedules"]
        return [row["id"] for row in rows]

    work, before = world.add(), len(world.log.records)
    api.headers.update({"X-Pixrelay-Actor": "ann", "X-Pixrelay-Reason": "on leave"})

    assert (await api.post("/schedules/daily/pause")).json()["paused"]
    assert await paused() == ["daily"]
    assert not (await api.post("/schedules/daily/resume", json={})).json()["paused"]
    assert await paused() == []
    triggered = await api.post("/schedules/daily/trigger")
    actors = {record.actor for record in world.log.records[before:]}
    await world.consumers.settle()

    assert actors == {Actor("ann", "admin token", "on leave")}
    assert (triggered.status_code, world.reviewed) == (202, [work.id])
    assert world.outcome(triggered.json()["slot_id"]).status == "success"


async def test_a_backfill_has_a_dry_run_and_a_long_one_must_be_confirmed(world, api):
    async def backfill(start, **more):
        body = {"from": start, "to": "2026-01-04"} | more
        return await api.post("/schedules/daily/backfill", json=body)

    def result(answer):
        return answer.status_code, {each["state"] for each in answer.json()["occurrences"]}

    assert result(await backfill("2026-01-02", dry_run=True)) == (200, {"missing"})
    assert refusal(await backfill("2025-12-20")) == (409, "long_range")
    assert world.log.events(SlotOpened) == []
    assert result(await backfill("2026-01-02")) == (202, {"opened"})
    assert result(await backfill("2026-01-02")) == (200, {"had_slot"})
    assert result(await backfill("2025-12-20", confirm=True)) == (202, {"opened", "had_slot"})
    assert len(world.log.events(SlotOpened)) == 16


async def test_a_work_is_sent_once_for_a_key_and_again_only_on_request(world, api):
    work = world.add()
    body = {"works": [f"https://www.pixiv.net/artworks/{work.id}"], "target": "art"}

    sends = [api.post("/works/send", json=body | {"idempotency_key": "k"}) for _ in range(2)]
    rivals = await asyncio.gather(*sends)
    on_its_way = await api.post("/works/send", json=body | {"idempotency_key": "k", "works": [1]})
    await world.consumers.settle()
    sent_before = await api.post("/works/send", json=body)
    again = await api.post("/works/send", json=body | {"works": [work.id], "again": True})
    await world.consumers.settle()

    assert sorted(each.status_code for each in rivals) == [200, 202]
    assert (refusal(on_its_way), refusal(sent_before)) == ((409, "refused"), (409, "sent_before"))
    assert '"again": true' in sent_before.json()["remedy"]
    assert (again.json()["again"], world.reviewed) == ([work.id], [work.id, work.id])
    [result] = (await api.get(f"/slots/{again.json()['slot_id']}/sends")).json()["sends"]
    assert (result["work_id"], result["status"]) == (work.id, "sent")


async def test_a_block_withdraws_what_waits_and_is_listed_until_it_is_lifted(world, api):
    work, world.receiver.ready = world.add(author_id=7), False
    await world.fire()
    await world.consumers.settle(within=60)
    [pause, *_] = (await api.get("/paused-routes")).json()["paused_routes"]
    body = {"kind": "artist", "value": 7, "target": "art"}

    blocked = (await api.post("/blocks", json=body, auth=("ann", "admin-token"))).json()
    [row] = (await api.get("/blocks?target=art")).json()["blocks"]
    elsewhere = (await api.get("/blocks?target=other")).json()["blocks"]
    lifted = (await api.post("/blocks/unblock", json=body)).json()

    [withdrawal] = blocked["withdrawals"]
    assert (pause["route"], withdrawal["work"]["id"]) == ("bot", work.id)
    assert (withdrawal["is_withdrawn"], row["value"], row["actor"]["name"]) == (True, "7", "ann")
    assert (lifted["was_blocked"], elsewhere) == (True, [])
    assert (await api.get("/blocks")).json() == {"blocks": []}
