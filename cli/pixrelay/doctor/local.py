"""Checks the config and this machine's disks."""

import os
import shutil
from pathlib import Path

from pixrelay.doctor.findings import Section
from pixrelay.hosting.settings import Settings
from pixrelay_shared.config.advice import blind_spots
from pixrelay_shared.text import count
from pixrelay_shared.web.tokens import ADMIN_TOKEN, READ_TOKEN, tokens_in

# One work may hold 500 MiB, and is kept both in the downloads and in the file store.
ENOUGH_BYTES = 2 * 2**30
TOO_FEW_BYTES = 100 * 2**20


def check_config(settings: Settings) -> Section:
    section, path, config = Section("config"), settings.loaded.path, settings.config
    targets, routes = len(config.targets), len(config.delivery.targets)
    section.ok(f"{path} is valid: {count(targets, 'target')}, {count(routes, 'route')}")
    for warning in settings.loaded.warnings:
        section.warn(str(warning), f"Correct it in {path.name}, or in .env for a variable.")
    for problem in blind_spots(config, settings.env):
        section.warn(str(problem), "Change that in the config or .env, unless it is intended.")
    admin, read = (set(tokens_in(settings.env.get(name))) for name in (ADMIN_TOKEN, READ_TOKEN))
    if admin & read:
        section.warn(
            f"{READ_TOKEN} is also an admin token, so whoever may read may send and discard",
            f"Set {READ_TOKEN} to a long random text of its own.",
        )
    if not admin | read:
        section.warn(
            f"{ADMIN_TOKEN} is not set, so the metrics and the dashboard are off",
            f"Set {ADMIN_TOKEN} to a long random text.",
        )
    return section


def check_disks(settings: Settings) -> Section:
    section = Section("disk")
    for directory in (settings.data_dir, settings.config.storage.download_directory):
        remedy = "Give this user access to it, or name another directory."
        try:
            existing = next(path for path in (directory, *directory.parents) if path.exists())
            if existing.is_dir() and os.access(existing, os.W_OK):
                check_space(section, directory, shutil.disk_usage(existing).free, "Make room.")
            else:
                section.fail(f"{directory} cannot be written to", remedy)
        except OSError as error:
            section.fail(f"cannot look at {directory}: {error.strerror}", remedy)
    return section


def check_space(section: Section, place: Path | str, free: int, remedy: str) -> None:
    message = f"{place} has {free / 2**30:.2f} GiB free"
    if free >= ENOUGH_BYTES:
        section.ok(message)
    else:
        report = section.fail if free < TOO_FEW_BYTES else section.warn
        report(message, f"{remedy} One work can take 500 MiB.")
