"""From an HTTP trigger to the first byte at the receiver, beside a bare script.

The script makes the same requests to the same simulator, with a warm client and no log: a search,
one page and its preview, then the POST. Pacing is off, and the two alternate.
"""

import statistics
import time

import httpx

from benchmarks.rig import deployed, met_or_missed, sink
from tests.support.deployment import TRIGGER_TOKEN, schedule, target

WARM_UP, SAMPLES = 5, 40


def configure(deployment, pixiv, receiver, prefix="s"):
    """Make a schedule, a tag and a small work for each sample, and return their names."""
    names = [f"{prefix}{number:03}" for number in range(WARM_UP + SAMPLES)]
    for name in names:  # with ids that no earlier run on the same log has sent
        pixiv.add_illust(id=time.time_ns() // 1000, tags=[name]).page(0)
    schedules = [schedule(name, targetIds=[name]) for name in names]
    route = receiver.route() | {"new": True}  # a long log has the history of another route
    deployment.configure(route, schedules=schedules, targets=[target(name) for name in names])
    return names


def trigger_once(client, service, receiver, name):
    """Return the milliseconds to the trigger's answer, and to the work's first byte."""
    started = time.monotonic()
    headers = {"Authorization": f"Bearer {TRIGGER_TOKEN}"}
    client.post(f"{service.url}/internal/schedules/{name}/run", headers=headers).raise_for_status()
    answered = time.monotonic()
    [post] = receiver.take("/works", 1, every=0.15)
    return (answered - started) * 1000, (post.first_byte - started) * 1000


def script_once(client, pixiv, receiver, requests):
    started = time.monotonic()
    search, *pictures = (
        client.get(pixiv.url + each.path, params=each.query, headers=each.headers)
        for each in requests
    )
    assert search.json()["illusts"]
    client.post(
        f"{receiver.url}/works", files=[("files", ("a", each.content)) for each in pictures]
    )
    [post] = receiver.take("/works", 1)
    return (post.first_byte - started) * 1000


def main():
    ours, bare = [], []
    with (
        sink() as receiver,
        deployed() as (deployment, pixiv),
        httpx.Client(trust_env=False) as client,
    ):
        names = configure(deployment, pixiv, receiver)
        up = deployment.start("up")
        for name in names:
            known = len(pixiv.requests)
            ours.append(trigger_once(client, up, receiver, name)[1])
            requests = [each for each in pixiv.requests[known:] if each.method == "GET"]
            bare.append(script_once(client, pixiv, receiver, requests))
    ours, bare = statistics.median(ours[WARM_UP:]), statistics.median(bare[WARM_UP:])
    print(f"p50: pixrelay {ours:.1f} ms, bare script {bare:.1f} ms")
    print(f"{ours / bare:.1f}x the script: {met_or_missed(ours <= 5 * bare)}")


if __name__ == "__main__":
    main()
