"""Reads a request's query, and refuses a bad value as the App API does."""

import json
from collections.abc import Collection
from datetime import date

from pixrelay.simulator.messages import Refusal, Request, api_error


def number(request: Request, name: str, default: int | None = None) -> int:
    value = request.query.get(name, str(default))
    if not value.isdecimal():
        raise invalid(name, f"{name} must be an integer")
    return int(value)


def day(request: Request, name: str) -> date | None:
    try:
        return date.fromisoformat(request.query[name]) if name in request.query else None
    except ValueError:
        raise invalid(name, f"{name} is not a valid date") from None


def choice(request: Request, name: str, allowed: Collection[str], default: str) -> str:
    value = request.query.get(name, default)
    if value not in allowed:
        raise invalid(name, f"{name} contains an invalid value")
    return value


def array(request: Request, name: str) -> list[str]:
    return [value for key, value in request.query.items() if key.startswith(f"{name}[")]


def invalid(name: str, problem: str) -> Refusal:
    return Refusal(api_error(400, message=json.dumps({name: [problem]}, separators=(",", ":"))))
