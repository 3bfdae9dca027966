"""Generates the AsyncAPI 3.0 document from the catalogue of events.

FastStream's generator would describe the consumers, which take raw bytes, and not the events.

python -m pixrelay_shared.asyncapi > docs/asyncapi.json
"""

import inspect
import json
import re
from typing import Any

import msgspec

from pixrelay_shared.events.base import Event, short_name
from pixrelay_shared.events.catalogue import EVENT_TYPES, SUBJECTS, On

Json = dict[str, Any]

# Schemas are named after classes, and a published name must outlive a class's.
_PUBLISHED_NAMES = {"ScheduleStatus": "Standing", "Owner": "Claimant", "ReserveReport": "Inventory"}
_PARAMETERS = {
    "namespace": "PIXRELAY_NAMESPACE, which is also the name of the stream.",
    "schedule": "A schedule's id.",
    "rule": "A digest of the cron and the zone. Version 0.1.0 left this token out.",
    "slot": "A slot's id.",
    "target": "A target's id.",
    "route": "A route's name or, on the lane `event`, a subscription's id.",
    "subscription": "A subscription's id.",
    "item": "`<type>-<id>` of a work, the name of a notice, or `<type>-<sequence>` of an event.",
    "number": "Counts from 1 within one delivery.",
    "lane": "`work`, `notice` or `event`.",
    "duty": "A lane, or `reviews`.",
    "through": "The sequence up to which a consumer has handled every event.",
    "pass": "A slot's turn on the Pixiv account, from 1.",
    "after": "The sequence of the event that made a worker let the earlier request go.",
    "stage": "The fallback stage, from 0.",
    "type": "`illustration` or `novel`.",
    "work": "A work's id on Pixiv.",
    "time": "The digits of a moment in UTC.",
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
        "actor": {"type": "string", "description": "Who acted, if it was no service."},
        "actorvia": {"type": "string", "description": "`command line`, or the request's token."},
        "reason": {"type": "string", "description": "Why the actor did it, in their words."},
        "data": {"type": "object"},
    },
}
_OPTIONAL = ("causationid", "actor", "actorvia", "reason")
_ENVELOPE["required"] = [name for name in _ENVELOPE["properties"] if name not in _OPTIONAL]


def document() -> Json:
    types = list(EVENT_TYPES.values())
    references, schemas = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    channels: Json = {}
    operations: Json = {}
    for subject in SUBJECTS:
        tokens = subject.pattern.split(".")
        id = "_".join(token for token in tokens if not token.startswith("{"))
        if id in channels:
            id += f"_{tokens[-1].strip('{}')}"
        channels[id] = _channel(subject)
        if subject.is_public:
            operations[f"publish_{id}"] = {
                "action": "send",
                "channel": {"$ref": f"#/channels/{id}"},
            }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "pixrelay", "version": "1", "description": _ABOUT},
        "defaultContentType": "application/cloudevents+json",
        "servers": {"nats": {"host": "localhost:4222", "protocol": "nats"}},
        "channels": channels,
        "operations": operations,
        "components": {
            "messages": {
                short_name(each.stored_as): _message(each, data)
                for each, data in zip(types, references, strict=True)
            },
            "schemas": {"CloudEvent": _ENVELOPE} | schemas,
        },
    }


def render() -> str:
    text = json.dumps(document(), indent=2) + "\n"
    for name, published in _PUBLISHED_NAMES.items():
        text = re.sub(rf'(?<=["/]){name}(?=")', published, text)
    return text


def _channel(subject: On) -> Json:
    address = f"{{namespace}}.{subject.pattern}"
    names = [short_name(each.stored_as) for each in SUBJECTS[subject]]
    return {
        "address": address,
        "tags": _tags(subject),
        "parameters": {
            name: {"description": _PARAMETERS[name]} if name in _PARAMETERS else {}
            for name in re.findall(r"{(\w+)}", address)
        },
        "messages": {name: {"$ref": f"#/components/messages/{name}"} for name in names},
    }


def _message(kind: type[Event], data: Json) -> Json:
    own = {"properties": {"type": {"const": kind.stored_as}, "data": data}}
    return {
        "name": kind.stored_as,
        "description": inspect.getdoc(kind),
        "tags": _tags(next(subject for subject in SUBJECTS if kind in SUBJECTS[subject])),
        "correlationId": {"location": "$message.payload#/correlationid"},
        "payload": {"allOf": [{"$ref": "#/components/schemas/CloudEvent"}, own]},
    }


def _tags(subject: On) -> list[Json]:
    return [{"name": "public" if subject.is_public else "internal"}]


if __name__ == "__main__":
    print(render(), end="")
