"""Bad input changes nothing, and gets a sentence that shows what to send."""

import re

BACKFILL = "POST /schedules/daily/backfill"
RANGE = '"from": "2026-01-02", "to": "2026-01-04"'
# The request, its body, the status, and what the answer says.
CASES = [
    ("GET /slots?limit=0", "", 400, "“limit” cannot be '0' It should be a number from 1 to 200"),
    ("GET /slots?cursor=" + "9" * 30, "", 400, "the `next_cursor` of the last page, such as"),
    ("GET /slots?status=done", "", 400, "It should be one of failed, partial, pending"),
    ("GET /slots?status=failed&status=partial", "", 400, '"status" has several values'),
    ("GET /slots?schedule=a%00", "", 400, "a schedule's id, such as daily"),
    ("GET /works?verdct=rejected", "", 400, 'did you mean "verdict"?'),
    ("GET /works?since=last+week", "", 400, "2026-03-01"),
    ("GET /works?since=2026-02-01&until=2026-01-01", "", 400, "Swap them"),
    ("GET /works?artist=https://www.pixiv.net/artworks/1", "", 400, "pixiv.net/users/123"),
    ("GET /works?search=" + "x" * 3000, "", 400, "words of a title"),
    ("GET /errors?resolved=perhaps", "", 400, "It should be true or false"),
    ("GET /events?type=SlotOutcom", "", 400, 'did you mean "SlotOutcome"?'),
    ("GET /slot", "", 404, "Addresses look like /api/v1/"),
    ("GET /works/manga/1", "", 404, "/api/v1/works/illustration/123"),
    ("GET /works/novel/" + "9" * 30, "", 404, "/api/v1/works/illustration/123"),
    ("GET /works/novel/5", "", 404, "it was never sent"),
    ("GET /works/novel/5/thumbnail", "", 404, "`has_thumbnail`"),
    ("GET /slots/daily%00", "", 404, "/api/v1/slots lists them"),
    ("GET /slots/daily/explanation", "", 404, "/api/v1/slots lists them"),
    ("GET /slots/daily/sends", "", 404, "/api/v1/slots lists them"),
    ("POST /schedules/dialy/pause", "", 404, 'did you mean "daily"?'),
    ("POST /schedules/daily/pause", '{"reason": "away"}', 400, "X-Pixrelay-Reason: on leave"),
    ("POST /schedules/daily/trigger?dry_run=true", "", 400, "neither a query string nor a body"),
    (f"{BACKFILL}?dry_run=true", f"{{{RANGE}}}", 400, '"dry_run": true}'),
    (BACKFILL, f'{{{RANGE}, "dryRun": true}}', 400, 'did you mean "dry_run"?'),
    (BACKFILL, f'{{{RANGE}, "dry_run": "yes"}}', 400, "It should be true, to list"),
    (BACKFILL, '{"from": "2026-01-02"}', 400, "“to” is empty It should be the last day"),
    (BACKFILL, '{"from": "2026-13-02", "to": "2026-01-04"}', 400, "2026-03-01"),
    (BACKFILL, "from=2026-01-02", 400, 'Send a body such as {"from": "2026-03-01"'),
    ("POST /works/send", "", 400, 'Send a body such as {"works": ['),
    ("POST /works/send", '{"works": 123, "target": "art"}', 400, "a list of 1 to 100 ids"),
    ("POST /works/send", '{"works": [true], "target": "art"}', 400, "cannot be [true]"),
    ("POST /works/send", '{"works": ["cat"], "target": "art"}', 400, "pixiv.net/artworks/123"),
    ("POST /works/send", '{"works": [1], "target": "arts"}', 400, 'did you mean "art"?'),
    ("POST /blocks", '{"kind": "user", "value": 7}', 400, "one of artist, tag, work"),
    ("POST /blocks", '{"kind": "tag", "value": "a", "target": ""}', 400, "such as landscape"),
    ("POST /deliveries/discard", "{}", 400, '{"ids": [42, 57]}'),
    ("POST /deliveries/discard", '{"ids": [], "all": true}', 400, "such as [42, 57]"),
    ("POST /deliveries/discard", '{"ids": [1], "all": true}', 400, "say which deliveries"),
    ("POST /deliveries/-1/retry", "", 404, "/api/v1/deliveries lists them"),
    ("POST /errors/" + "9" * 30 + "/resolve", "", 404, "/api/v1/errors lists them"),
]


async def test_bad_input_is_answered_in_words(world, api):
    before = await world.log.head()

    for request, body, status, phrase in CASES:
        answer = await api.request(*request.split(), content=body)

        said = "{error} {remedy}".format(**answer.json())
        assert (answer.status_code, phrase in said) == (status, True), (request, said)
        assert not re.search(r"Expected `|\$\.|\^\[|regex|pixrelay ", said), said
    assert await world.log.head() == before


async def test_the_ends_of_time_are_a_period_like_any_other(api):
    for name in ("slots", "works", "errors", "events"):
        for period in ("until=0001-01-01", "since=9999-12-31T23:59:59.999999"):
            assert (await api.get(f"/{name}?{period}")).json()[name] == []
