"""`pixrelay login`: gets a refresh token through the user's own browser."""

import asyncio
import sys

from pixrelay.hosting.data_dir import TokenFile, read_token, save_token
from pixrelay.hosting.settings import DEFAULT_PATHS, PathOptions, Settings, find_settings
from pixrelay_scheduler.pixiv.oauth import Login
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.telemetry.logs import configure_logging

_STEPS = """\
1. Open your browser's developer tools on the Network tab, with "Preserve log" on.
2. Log in at this address:

   {url}

3. Find the request `callback?state=...&code=...` and copy its address. It lasts about 30 s.
"""


def login(*, save: bool = False, where: PathOptions = DEFAULT_PATHS) -> None:
    """Log in to Pixiv in your browser, and print the refresh token.

    Only the token goes to standard output. pixrelay never sees your password.

    Parameters
    ----------
    save
        Also keep it in the data directory, to be used when no other token is set.
    """
    settings = find_settings(where, needs_servers=False)
    configure_logging("error", settings.env, stream=sys.stderr, directory=None)
    attempt = Login.begin()
    print(_STEPS.format(url=attempt.url), file=sys.stderr)
    print("Paste it here: ", end="", file=sys.stderr, flush=True)
    pasted = sys.stdin.readline().strip()
    print(file=sys.stderr)
    if not pasted:
        raise UsageError("nothing was pasted", remedy="Run `pixrelay login` again in a terminal.")

    token = asyncio.run(_exchange(settings, attempt, pasted))

    print("Your refresh token, which is as good as your password:", file=sys.stderr)
    print(token, flush=True)
    if not save:
        print("Set it as PIXIV_REFRESH_TOKEN, in .env or in its file.", file=sys.stderr)
        return
    configured, saved = settings.config.pixiv.refresh_token, read_token(settings.data_dir)
    is_overridden = (
        configured and configured != saved and not TokenFile(settings.data_dir).load(configured)
    )
    print(f"Saved in {save_token(settings.data_dir, token)}.", file=sys.stderr)
    if is_overridden:
        print(
            "It serves once PIXIV_REFRESH_TOKEN and pixiv.refreshToken are unset.", file=sys.stderr
        )


async def _exchange(settings: Settings, attempt: Login, pasted: str) -> str:
    async with settings.pixiv_account(SystemClock()) as account:
        return await account.finish_login(attempt, pasted)
