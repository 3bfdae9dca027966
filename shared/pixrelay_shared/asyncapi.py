"""The AsyncAPI 3.0 document, generated from the event types.

python -m pixrelay_shared.asyncapi > docs/asyncapi.json
"""

import inspect
import json
import re
from typing import Any, get_args

import msgspec

from pixrelay_shared.events import (
    delivery,
    error,
    findings,
    history,
    job,
    outcome,
    request,
    routes,
    scan,
    schedule,
    slot,
    supply,
    work,
)
from pixrelay_shared.events.base import EVENT_TYPES, Event

Json = dict[str, Any]
Channels = dict[str, tuple[type[Event], ...]]

_DELIVERY = "{route}.{lane}.{slot}.{target}.{item}"

PUBLIC: Channels = {
    "outcome.{schedule}.{slot}": (outcome.SlotOutcome,),
    "settled.{route}.{slot}.{target}.{item}.{number}": (outcome.DeliveryOutcome,),
    "verdict.{route}.{slot}.{target}.{item}": (outcome.ReviewOutcome,),
}
INTERNAL: Channels = {
    "slot.{slot}": get_args(slot.SlotEvent),
    "run.{slot}.{pass}": (slot.RunRequested,),
    "scan.{slot}.{target}.{stage}": (scan.CandidatesScanned,),
    "work.{route}.{type}.{work}": get_args(work.WorkEvent),
    "tags.{type}.{topic}.{sample}": (findings.TagsDiscovered,),
    "language.{work}": (findings.LanguageDetected,),
    "generator.{work}": (findings.AiMetadataFound,),
    "lookalike.{work}": (findings.LookalikeFound,),
    "supply.{target}": (supply.SupplyRanLow, supply.SupplyRecovered),
    "clock.{schedule}.{rule}": tuple(schedule.ClockEvent.__subclasses__()),
    "schedule.{schedule}": tuple(schedule.StatusEvent.__subclasses__()),
    "job.{kind}.{key}": (job.JobAccepted, job.JobEventsAcked),
    "error.{digest}": (error.ErrorRecorded, error.ErrorResolved),
    "routes.directory": (routes.RoutesRecorded,),
    "import.pixivflow": (history.ImportStarted, history.ImportEnded),
    "history.work.{type}.{work}": (history.WorkImported,),
    "history.slot.{slot}": (history.SlotImported,),
    "history.reserve.{target}.{topic}.{type}.{work}": (history.ReserveImported,),
    f"request.{_DELIVERY}": get_args(request.Request),
    f"request.{_DELIVERY}.retry.{{number}}": (request.RetryRequested,),
    f"request.{_DELIVERY}.withdrawn": (request.RequestWithdrawn,),
    f"delivery.{_DELIVERY}": get_args(delivery.DeliveryEvent),
    "route.{route}.{lane}": get_args(delivery.RouteEvent),
}

_PARAMETERS = {
    "namespace": "PIXRELAY_NAMESPACE, which is also the name of the stream.",
    "schedule": "A schedule's id.",
    "rule": "A digest of the cron and the zone. Version 0.1.0 left this token out.",
    "slot": "A slot's id.",
    "target": "A target's id.",
    "route": "A route's name.",
    "item": "`<type>-<id>` of a work, or the name of a notice.",
    "number": "Counts from 1 within one delivery.",
    "lane": "`work` or `notice`.",
    "pass": "A slot's turn on the Pixiv account, from 1.",
    "stage": "The fallback stage, from 0.",
    "type": "`illustration` or `novel`.",
    "work": "A work's id on Pixiv.",
    "kind": "`refetch` or `recovery`.",
    "key": "The caller's key, in lower case.",
}
_ABOUT = (
    "Every message is one CloudEvent in structured JSON mode, on one JetStream stream. Subscribe "
    "to the channels tagged `public`. Those tagged `internal` are described for audits. Each "
    "parameter is percent-encoded into one subject token; read ids from the payload."
)
_ENVELOPE: Json = {
    "type": "object",
    "description": "CloudEvents 1.0, with the correlation extension.",
    "properties": {
        "specversion": {"const": "1.0"},
        "id": {"type": "string", "description": "The same on every redelivery: deduplicate by it."},
        "source": {"type": "string", "description": "`/` and the namespace."},
        "type": {"type": "string", "description": "`pixrelay.<Name>.v<version>`."},
        "subject": {"type": "string", "description": "The NATS subject without the namespace."},
        "time": {"type": "string", "format": "date-time"},
        "datacontenttype": {"const": "application/json"},
        "correlationid": {"type": "string", "description": "The slot's id, where there is one."},
        "causationid": {"type": "string", "description": "The id of the event that led to it."},
        "data": {"type": "object"},
    },
}
_ENVELOPE["required"] = [name for name in _ENVELOPE["properties"] if name != "causationid"]


def document() -> Json:
    addresses = PUBLIC | INTERNAL
    # An event that no channel names is still described.
    kinds = dict.fromkeys(kind for each in addresses.values() for kind in each)
    kinds |= dict.fromkeys(EVENT_TYPES.values())
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "pixrelay", "version": "1", "description": _ABOUT},
        "defaultContentType": "application/cloudevents+json",
        "servers": {"nats": {"host": "localhost:4222", "protocol": "nats"}},
        "channels": {_channel_id(each): _channel(each, addresses[each]) for each in addresses},
        "operations": {
            f"publish_{_channel_id(each)}": {
                "action": "send",
                "channel": {"$ref": f"#/channels/{_channel_id(each)}"},
            }
            for each in PUBLIC
        },
        "components": {
            "messages": {
                _name(kind): _message(kind, data)
                for kind, data in zip(kinds, references, strict=True)
            },
            "schemas": {"CloudEvent": _ENVELOPE} | schemas,
        },
    }


def render() -> str:
    return json.dumps(document(), indent=2) + "\n"


def _channel_id(address: str) -> str:
    return "_".join(token for token in address.split(".") if not token.startswith("{"))


def _channel(address: str, kinds: tuple[type[Event], ...]) -> Json:
    full = f"{{namespace}}.{address}"
    return {
        "address": full,
        "tags": _tags(is_public=address in PUBLIC),
        "parameters": {
            name: {"description": _PARAMETERS[name]} if name in _PARAMETERS else {}
            for name in re.findall(r"{(\w+)}", full)
        },
        "messages": {
            _name(kind): {"$ref": f"#/components/messages/{_name(kind)}"} for kind in kinds
        },
    }


def _message(kind: type[Event], data: Json) -> Json:
    own = {"properties": {"type": {"const": kind.stored_as}, "data": data}}
    return {
        "name": kind.stored_as,
        **({"description": inspect.cleandoc(kind.__doc__)} if kind.__doc__ else {}),
        "tags": _tags(is_public=any(kind in kinds for kinds in PUBLIC.values())),
        "correlationId": {"location": "$message.payload#/correlationid"},
        "payload": {"allOf": [{"$ref": "#/components/schemas/CloudEvent"}, own]},
    }


def _name(kind: type[Event]) -> str:
    return kind.stored_as.removeprefix("pixrelay.").removesuffix(".v1")


def _tags(*, is_public: bool) -> list[Json]:
    return [{"name": "public" if is_public else "internal"}]


if __name__ == "__main__":
    print(render(), end="")
