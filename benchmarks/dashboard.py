"""How long each page, search and API list takes over a large log, through a running scheduler.

python -m benchmarks.dashboard [EVENTS]

After each start a scheduler reads the whole log. The overview is timed as the first page and during
that reading, and then everything once it is over. The taste and a backtest answer with their
progress at first, so each of those answers is timed, and so is the wait for the result.
"""

import json
import sys
import time
from functools import partial
from itertools import combinations
from statistics import median

import httpx

from benchmarks.large_log import SCHEDULES, followed, large_deployment, wait_for_first_seal
from benchmarks.rig import cpu_seconds
from tests.support.deployment import schedule
from tests.support.waiting import wait_until
from tests.support.world import target

TARGET_MS = 300
REQUESTS = 20
COMMANDS = 11
VERDICTS_PER_EVENT = 0.06
TOKEN = "admin-token"
BACKTEST = "backtest?set=targets.*.minBookmarks=1"
POLL_S = 1  # as a page does


def configure_every_schedule(deployment):
    """The overview reads the status of each, and forecasts each target's supply."""
    config = json.loads(deployment.config_file.read_text())
    [route] = config["delivery"]["targets"].values()
    config["delivery"]["targets"] = {"bot": followed(route)}
    config["targets"] = [target(id=f"art{number}") for number in range(SCHEDULES)]
    config["schedules"] = [schedule(f"bot{n}", targetIds=[f"art{n}"]) for n in range(SCHEDULES)]
    deployment.config_file.write_text(json.dumps(config))


def slowest_periods(deployment):
    """Tags are counted ahead by quarters, so a period is slowest if it cuts those in half."""
    days = deployment.sql("""
        SELECT generate_series(date_trunc('quarter', min(sent_at)) + '135 days', max(sent_at),
                               '6 months')::date AS day
          FROM works
    """)
    days = [each["day"] for each in days]
    return [
        *(f"since={day}" for day in days),
        *(f"since={first}&to={last}" for first, last in combinations(days, 2)),
    ]


def paths(deployment):
    """A filter that matches nothing is the slowest, since no limit ends its search."""
    [middle] = deployment.sql("""
        SELECT id, work_id, author_id, slot_id, sent_at::date AS day FROM works
         ORDER BY id OFFSET (SELECT count(*) / 2 FROM works) LIMIT 1
    """)
    id, work, artist, slot, day = middle.values()
    pages = [
        *("", "/dead", "/waiting", "/errors", "/schedules", "/blocks", "/supply", "/calendar"),
        "/requests",
        *(f"/calendar?month={day:%Y-%m}", f"/calendar?month={day:%Y-%m}&schedule=bot7"),
        *(f"/day?date={day}", f"/slot?id={slot}", f"/work?id={work}"),
        *(
            "/acceptance",
            "/acceptance?since=2000-01-01",
            "/acceptance?since=2000-01-01&target=art7",
            f"/acceptance?since={day}",
            *(f"/acceptance?{period}" for period in slowest_periods(deployment)),
        ),
        *("/taste", "/taste?target=art7", "/backtest", f"/{BACKTEST}", f"/{BACKTEST}&show=all"),
        *("/works", f"/works?before={id}", f"/works?from={day}&to={day}", "/works?target=art7"),
        *(f"/works?artist={artist}", "/works?artist=nobody", "/works?verdict=given_up"),
        *("/works?q=study", "/works?q=no+such+words", f"/works?q=pixiv.net/users/{artist}"),
    ]
    period = [f"cursor={id}", f"since={day}", f"until={day}"]
    filters = {
        "slots": [*period, "schedule=bot7", "schedule=none", "status=running"],
        "works": [*period, "artist=none", "verdict=pending", "search=none", f"search={work}"],
        "deliveries": [period[0], "status=dead", "route=none", f"slot={slot}"],
        "errors": [*period, "resolved=true", "bot_id=none"],
        "events": [*period, f"slot={slot}", "type=CandidatesScanned", "type=SchedulePaused"],
    }
    lists = [
        *(f"{name}?{each}".rstrip("?") for name in filters for each in ("", *filters[name])),
        *("schedules", "blocks", "paused-routes", "pixiv-requests", f"works/illustration/{work}"),
        *("taste", "taste?target=art7&limit=200"),
        *(f"slots/{slot}", f"slots/{slot}/explanation"),
    ]
    return [*(f"/dashboard{each}" for each in pages), *(f"/api/v1/{each}" for each in lists)]


def milliseconds(step):
    started = time.perf_counter()
    step()
    return (time.perf_counter() - started) * 1000


def slowest_answer(client, path, requests=REQUESTS):
    times = [milliseconds(lambda: client.get(path).raise_for_status()) for _ in range(requests)]
    print(f"{path:<60} median {median(times):4.0f} ms   worst {max(times):4.0f} ms")
    return max(times)


def slowest_until_done(client, path, also=()):
    """Ask until the result comes, and meanwhile for the `also` paths, which show the same work."""
    started, times = time.monotonic(), []
    while True:
        for each in (*also, path):
            answer = client.get(each).raise_for_status()
            times.append(answer.elapsed.total_seconds() * 1000)
        if answer.status_code == 200 and f'data-refresh="{POLL_S}"' not in answer.text:
            break
        time.sleep(POLL_S)
    print(
        f"{path:<60} median {median(times):4.0f} ms   worst {max(times):4.0f} ms   "
        f"result after {time.monotonic() - started:.1f} s"
    )
    return max(times)


def is_busy(pid):
    """Tell whether the process uses over a tenth of a core in the next two seconds."""
    before = cpu_seconds(pid)
    time.sleep(2)
    return cpu_seconds(pid) - before > 0.2


def time_of_stats(deployment, *flags):
    """The command's time beyond that of a command that starts, connects and reads one row.

    They take turns, since a start's time drifts by more than their difference.
    """

    def timed(*arguments):
        return milliseconds(partial(deployment.cli, *arguments, check=True))

    return median(timed("stats", *flags) - timed("works", "--limit", "1") for _ in range(COMMANDS))


def main(events=1_000_000):
    with large_deployment(events) as deployment:
        configure_every_schedule(deployment)
        deployment.cli("slots", "--limit", "1", timeout=None, check=True)  # fills the tables
        [found] = deployment.sql("SELECT count(*) FROM verdicts")
        assert found["count"] >= events * VERDICTS_PER_EVENT
        print(f"{events:,} events, {found['count']:,} verdicts")
        wait_for_first_seal(deployment)
        scheduler = deployment.start("scheduler", env={"PIXRELAY_ADMIN_TOKEN": TOKEN})
        options = {"auth": ("", TOKEN), "trust_env": False, "timeout": 60}
        with httpx.Client(base_url=scheduler.url, **options) as client:
            print("the first page")
            slowest = {"the first page": slowest_answer(client, "/dashboard", requests=1)}
            if any(is_busy(scheduler.process.pid) for _ in range(2)):  # unless the log is short
                print("while the log is checked")
                slowest["the overview during the check"] = slowest_answer(client, "/dashboard")
            wait_until(lambda: not is_busy(scheduler.process.pid), 3600)
            print("long work, from the first request to the result")
            slowest |= {
                "the first taste": slowest_until_done(
                    client, "/dashboard/taste", also=["/api/v1/taste?wait=false"]
                ),
                "the API's backtest": slowest_until_done(client, f"/api/v1/{BACKTEST}&wait=false"),
                "the first backtest": slowest_until_done(client, f"/dashboard/{BACKTEST}"),
            }
            print(f"afterwards, {REQUESTS} requests for each, the first included")
            slowest |= {path: slowest_answer(client, path) for path in paths(deployment)}
        for flags in ([], ["--since", "2000-01-01"]):
            name = " ".join(["stats", *flags])
            slowest[name] = time_of_stats(deployment, *flags)
            print(f"{name:<60} {slowest[name]:4.0f} ms beyond its start")
    if late := [name for name, took in slowest.items() if took >= TARGET_MS]:
        sys.exit(f"over the target of {TARGET_MS} ms: {', '.join(late)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
