"""Past verdicts for the in-memory world, from reviewers who go by one tag."""

from datetime import timedelta

from pixrelay_shared.eventlog.log import append_once
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.values import WorkSummary

ON = {"enabled": True}
LIKED, DISLIKED = "水彩", "写真"


def followed(world):
    return {"bot": world.receiver.route(followReviews=ON)}


def outcome(number, tag, verdict, at, *, route="bot", target_id="art"):
    bookmarks = 100 + 97 * (number // 2) % 400
    work = WorkSummary(
        id=number + 1,
        type="illustration",
        author=f"artist {number}",
        author_id=9000 + number,
        tags=("風景", tag),
        created=at - timedelta(days=1),
        bookmarks=bookmarks,
        views=10 * bookmarks,
    )
    return ReviewOutcome(
        slot_id=f"past@{number}",
        schedule_id="past",
        target_id=target_id,
        route=route,
        work=work,
        review_id=str(number),
        verdict=verdict,
        detail="",
        submitted_at=at,
        seen_at=at,
    )


def past_verdicts(at, *, liked=LIKED, disliked=DISLIKED, **place):
    """Ten works with one tag were published, and ten alike with the other were rejected."""
    turns = [(liked, "published"), (disliked, "rejected")] * 10
    return [outcome(number, *turn, at, **place) for number, turn in enumerate(turns)]


async def append_verdicts(log, events):
    for each in events:
        subject = subjects.verdict(each.route, each.slot_id, each.target_id, str(each.work.id))
        await append_once(log, subject, each, Cause(each.slot_id))


async def give_verdicts(world, **keys):
    await append_verdicts(world.log, past_verdicts(world.clock.now(), **keys))
