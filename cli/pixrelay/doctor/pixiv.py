"""Checks the Pixiv account and, on request, tries each endpoint that the config needs."""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from pixrelay.doctor.endpoints import EndpointCheck
from pixrelay.doctor.findings import Section
from pixrelay.doctor.replies import Replies
from pixrelay.doctor.usage import check_usage
from pixrelay.hosting.settings import Settings
from pixrelay_scheduler.selection.rules import allows_r18
from pixrelay_shared.config import Config, Target
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.register import Register
from pixrelay_shared.pacing.usage_store import UsageStore
from pixrelay_shared.text import count

_RATINGS = ("R-18", "R-18G")
_VIEWING = "Log in on pixiv.net, and turn them on in the settings for what you view."


async def check_pixiv(
    settings: Settings,
    usage: Register | None = None,
    *,
    endpoints: bool = False,
    save_in: Path | None = None,
) -> list[Section]:
    """Ask for everything once, since a retry would hide a fault. During a pause, ask nothing."""
    section, config, clock = Section("pixiv"), settings.config, SystemClock()
    once = replace(config, network=replace(config.network, retries=0))
    settings = dataclasses.replace(settings, loaded=replace(settings.loaded, config=once))
    sections, replies = [section], Replies(config)
    with section.trying():
        if usage:
            so_far, now = await UsageStore(usage).load(), clock.now()
            check_usage(section, so_far, config.network.daily_request_budget, now)
            if so_far.paused_until(now):
                section.add("unknown", "Pixiv was not asked", "Check again after the pause.")
                return sections
        async with settings.pixiv_account(clock, usage) as account:
            account.watch(replies.add)
            _check_premium(section, config, is_premium=await account.is_premium())
            _check_viewing(section, config, replies.viewing_limit)
            if endpoints:
                check = EndpointCheck(config, account.session(), replies, clock.now())
                sections.append(await check.run())
    if save_in:
        sections.append(saved := Section("pixiv replies"))
        with saved.trying():
            files = count(replies.save(save_in), "file")
            saved.ok(f"{files} in {save_in}, without tokens, names, texts or real ids")
    return sections


def _check_premium(section: Section, config: Config, *, is_premium: bool) -> None:
    section.ok(
        f"the refresh token works, for {'a premium' if is_premium else 'an ordinary'} account"
    )
    targets = config.targets_of(None).items()
    popular = [
        id for id, target in targets if (target.source, target.sort) == ("search", "popular_desc")
    ]
    if popular and not is_premium:
        section.ok(
            f"without Premium, popular_desc ranks Pixiv's 30 popular works and the newest "
            f"({_names(popular)})"
        )


def _check_viewing(section: Section, config: Config, limit: int | None) -> None:
    needs = {id: _highest_rating(target) for id, target in config.targets_of(None).items()}
    if limit is None:
        if any(needs.values()):
            section.add(
                "unknown", "Pixiv did not say whether the account sees R-18 works", _VIEWING
            )
    elif hidden := " and ".join(_RATINGS[limit:]):
        message = f"the account's settings hide {hidden} works"
        if wanting := [id for id, rating in needs.items() if rating > limit]:
            section.warn(f"{message}, which {_names(wanting)} would take", _VIEWING)
        else:
            section.ok(f"{message}, which no target asks for")
    else:
        section.ok("the account's settings show R-18 and R-18G works")


def _highest_rating(target: Target) -> int:
    is_r18g = target.source == "ranking" and target.ranking_mode.endswith("r18g")
    return 2 if is_r18g else int(allows_r18(target))


def _names(ids: list[str]) -> str:
    more = f" and {len(ids) - 3} more" if len(ids) > 3 else ""
    return f"target{'s' if len(ids) > 1 else ''} {', '.join(ids[:3])}{more}"
