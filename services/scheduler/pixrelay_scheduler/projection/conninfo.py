"""Combines a PostgreSQL URL with libpq's variables, since libpq itself cannot see a `.env` file."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pixrelay_shared.errors import UsageError
from pixrelay_shared.tls import authority_file, bundle_with

URL_VARIABLE = "PIXRELAY_DATABASE_URL"

_DEFAULTS = {"connect_timeout": "5"}
_FIXED = {"client_encoding": "UTF8", "application_name": "pixrelay"}


def conninfo(url: str, env: Mapping[str, str]) -> str:
    """Return the settings of a new connection. As in libpq, the URL wins over a variable."""
    try:
        given = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except psycopg.Error:
        raise UsageError(  # libpq's own message would quote the password
            f"{URL_VARIABLE} is not a PostgreSQL URL",
            remedy="Write it as postgresql://user:password@host:5432/database, "
            "and percent-encode special characters in the password.",
        ) from None
    variables = _variables(env)
    settings = _DEFAULTS | variables | given | _FIXED
    authorities = authority_file(env)
    if authorities and _lacks_authority(settings):
        settings["sslrootcert"] = str(authorities)
        # `verify-ca` checks no name, so a public authority would vouch for anybody.
        if settings["sslmode"] == "verify-full":
            with suppress(OSError):  # as on a full disk
                settings["sslrootcert"] = str(bundle_with(authorities))
    # libpq reads the process's variables itself, and ranks them below a service file.
    inherited = _variables(os.environ).items() - (given | _FIXED).items()
    return make_conninfo(**dict(settings.items() - inherited))


def _variables(env: Mapping[str, str]) -> dict[str, str]:
    """Translate each variable that is set, such as PGSSLMODE, into its keyword."""
    return {
        option.keyword.decode(): value
        for option in pq.Conninfo.get_defaults()
        if option.envvar and (value := env.get(option.envvar.decode()))
    }


def _lacks_authority(settings: Mapping[str, str]) -> bool:
    """Whether the server's certificate is to be checked, but libpq has nothing to check it with.

    `require` gets no authority, because libpq would then check a certificate that it does not now.
    """
    return (
        settings.get("sslmode") in ("verify-ca", "verify-full")
        and "sslrootcert" not in settings
        and not os.access(Path(os.environ.get("HOME", "/"), ".postgresql/root.crt"), os.F_OK)
    )
