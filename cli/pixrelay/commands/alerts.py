"""`pixrelay alerts`: try the alert URLs."""

import asyncio

from cyclopts import App

from pixrelay.alerts import courier, messages
from pixrelay.commands.output import say
from pixrelay.hosting.settings import DEFAULT_PATHS, PathOptions, load_settings
from pixrelay_shared.errors import UsageError

app = App(name="alerts", help="Try the alert URLs.")


@app.command(name="test")
def send_test(*, where: PathOptions = DEFAULT_PATHS) -> int:
    """Send one message to each of `alerts.urls`. It needs no server.

    Exits with 0 if every service took it, with 1 if one did not, or with 2 if there is no URL.
    """
    settings = load_settings(where)
    if not (urls := courier.alert_urls(settings)):
        raise UsageError(
            "alerts.urls lists no URL, or its variables are empty",
            remedy='Add "alerts": {"urls": ["${ALERT_URL}"]} to the config, and put an Apprise '
            "URL in ALERT_URL, such as ntfy://TOPIC.",
        )

    async def send_all() -> list[str | None]:
        message = messages.trial(settings.namespace)
        return await asyncio.gather(*(courier.send(url, message, settings) for url in urls))

    results = asyncio.run(send_all())
    for url, why_not in zip(urls, results, strict=True):
        say(f"error: {url}: {why_not}" if why_not else f"{url} took it", stderr=bool(why_not))
    return int(any(results))
