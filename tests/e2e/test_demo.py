"""`pixrelay demo --serve`, as a newcomer runs it."""

import re
import signal

import httpx

from tests.e2e.steps import assert_explained
from tests.support.waiting import LIMIT_S, wait_until


def test_the_demo_serves_a_history_whose_buttons_work(embedded_deployment, tmp_path):
    serve = ("demo", "--serve", "--days", "2", "--data-dir", str(tmp_path / "demo"))
    demo = embedded_deployment.spawn(*serve)
    [address] = wait_until(lambda: re.findall(r"http://guest:\S+", demo.output))

    with httpx.Client(base_url=address, timeout=LIMIT_S, trust_env=False) as browser:
        gallery = browser.get("/works").text
        picture = browser.get(re.search(r'src="/dashboard(.*?)"', gallery)[1].replace("amp;", ""))
        retried = browser.post("/dead/retry", data={"back": "/dashboard/dead"})
        wait_until(lambda: "Dead letter" not in browser.get("/works").text)

    assert all(text in gallery for text in ("Dead letter</span>", "In review</span>"))
    assert re.search("(Published|Rejected)</span>", gallery)
    assert (picture.headers["content-type"], retried.status_code) == ("image/jpeg", 303)
    demo.send_signal(signal.SIGHUP)  # as when its terminal is closed
    assert demo.wait() == 0
    assert_explained(embedded_deployment.cli(*serve), 2, "already holds a log")
