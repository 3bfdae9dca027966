"""Builds the form of a submission, and encodes it."""

import msgspec
from msgspec import Struct

from pixrelay_delivery.senders import attachments
from pixrelay_delivery.senders.attachments import Attachment, Dropped
from pixrelay_delivery.senders.uploads import FormBody, stored
from pixrelay_shared.config.routes.multipart import MultipartRoute
from pixrelay_shared.config.templates import TEMPLATE_VARIABLES, render
from pixrelay_shared.eventlog.files import FileStore
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import FieldValue, MediaAsset, StoredFile

KEY_FIELD = "idempotency_key"


class Form(Struct, frozen=True, kw_only=True):
    """The parts of a submission."""

    files: tuple[StoredFile, ...]
    previews: tuple[StoredFile, ...]
    fields: dict[str, list[str]]
    """Each value is a part of its own."""
    dropped: tuple[Dropped, ...] = ()

    def field(self, name: str) -> str:
        """Return the last part of that name, which is the one that TelePost reads."""
        return (self.fields.get(name) or [""])[-1].strip()


def build(request: DeliveryRequested, route: MultipartRoute, *, archives: bool) -> Form:
    parcel = request.parcel
    offered = attachments.of(request)
    wanted = [each for each in offered if archives or not each.file.name.lower().endswith(".zip")]
    kept, dropped = attachments.within_limits(wanted, route.capabilities)
    variables = dict.fromkeys(TEMPLATE_VARIABLES, "") | parcel.variables
    variables["idempotencyKey"] = request.idempotency_key
    fields = {
        name: _formatted([render(text, variables) for text in _texts(value)], route)
        for name, value in (route.fields | request.fields).items()
    }
    fields |= {name: [text] for name, text in parcel.literal_fields.items()}
    if assets := _assets(parcel.media_assets, offered, kept):
        fields["media_assets"] = [msgspec.json.encode(assets).decode()]
    if route.auto_idempotency_key or KEY_FIELD in fields:
        # Never rendered anew: under a changed template, a resend would open a second review.
        fields[KEY_FIELD] = [request.idempotency_key]
    previews = parcel.previews
    if len(previews) == len(offered):
        previews = tuple(previews[each.index] for each in kept)
    if any(attachments.is_too_large(preview, route.capabilities) for preview in previews):
        previews = ()  # a receiver takes one for each file, or none
    files = tuple(each.file for each in kept)
    return Form(files=files, previews=previews, fields=fields, dropped=tuple(dropped))


def _assets(
    assets: tuple[MediaAsset, ...], offered: list[Attachment], kept: list[Attachment]
) -> list[MediaAsset]:
    """Leave out the URLs of dropped pages, which must not reach the receiver that way either."""
    left = {each.asset for each in offered} - {each.asset for each in kept}
    return [asset for asset in assets if asset not in left]


def _texts(value: FieldValue) -> tuple[str, ...]:
    if isinstance(value, tuple):
        return value
    if isinstance(value, bool):
        return ("true" if value else "false",)
    if isinstance(value, float) and value.is_integer():
        return (str(int(value)),)
    return (str(value),)


def _formatted(texts: list[str], route: MultipartRoute) -> list[str]:
    match route.array_format:
        case "comma":
            return [",".join(texts)]
        case "repeat":
            return texts
        case "json":
            return [msgspec.json.encode(texts).decode()]


def body(form: Form, route: MultipartRoute, store: FileStore) -> FormBody:
    files = [(route.file_field, stored(store, file)) for file in form.files]
    files += [(route.preview_file_field, stored(store, file)) for file in form.previews]
    return FormBody(files, [(name, each) for name, parts in form.fields.items() for each in parts])
