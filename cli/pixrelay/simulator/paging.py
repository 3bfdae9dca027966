"""The App API's ways to cut a list into pages."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from pixrelay.simulator import bodies
from pixrelay.simulator.messages import Json, Request
from pixrelay.simulator.parameters import array, invalid, number
from pixrelay.simulator.works import SimulatedWork

PAGE = 30

_ORIGIN = "https://app-api.pixiv.net"
_MAX_OFFSET = 5000


def by_offset(noun: str, works: Sequence[SimulatedWork], request: Request) -> Json:
    if number(request, "offset", 0) > _MAX_OFFSET:
        raise invalid("offset", f"offset must be no more than {_MAX_OFFSET}")
    return by_count(noun, works, request, "offset")


def by_count(noun: str, works: Sequence[SimulatedWork], request: Request, cursor: str) -> Json:
    """Cut at a cursor that counts the works before the page."""
    start = number(request, cursor, 0)
    return _page(noun, works[start:], request, {**request.query, cursor: start + PAGE})


def by_bookmark(noun: str, works: Mapping[int, SimulatedWork], request: Request) -> Json:
    """Cut at `max_bookmark_id`. The keys of `works` are the ids of their bookmarks."""
    highest = number(request, "max_bookmark_id", max(works, default=0))
    ids = sorted((id for id in works if id <= highest), reverse=True)
    query = {**request.query, "max_bookmark_id": max(ids[PAGE:], default=0)}
    return _page(noun, [works[id] for id in ids], request, query)


def by_viewed(seed: int, works: Sequence[SimulatedWork], request: Request) -> Json:
    """Leave out the works in the array `viewed`, to which each page adds its own."""
    viewed = array(request, "viewed")
    rest = [work for work in works if str(work.id) not in viewed]
    viewed += [str(work.id) for work in rest[:PAGE]]
    query: dict[str, object] = {key: v for key, v in request.query.items() if "[" not in key}
    return _page("illust", rest, request, query | {"seed_illust_ids[]": seed, "viewed[]": viewed})


def _page(
    noun: str, rest: Sequence[SimulatedWork], request: Request, next_query: Mapping[str, object]
) -> Json:
    next_url = f"{_ORIGIN}{request.path}?{urlencode(next_query, doseq=True)}"
    return {
        f"{noun}s": list(map(bodies.work_body, rest[:PAGE])),
        "next_url": next_url if len(rest) > PAGE else None,
    }
