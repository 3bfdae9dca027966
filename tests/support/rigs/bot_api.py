"""What Telegram does with a message: its limits, and the chats that keep what they take.

It needs no server. `fake_telegram.py` serves it to TelePost, and `../telegram.py` to pixrelay.
"""

from __future__ import annotations

import hashlib
import html
import io
import json
import os
import re
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL import Image

Json = dict[str, Any]

MIB = 1024 * 1024
BOT = {"id": 1000, "is_bot": True, "first_name": "Rig", "username": "rig_bot"}
SEND_MEDIA = {"sendPhoto", "sendVideo", "sendAnimation", "sendAudio", "sendDocument"}
SENDS = SEND_MEDIA | {"sendMessage", "sendMediaGroup"}


class File(NamedTuple):
    """An upload among a call's parameters."""

    name: str
    data: bytes


class Refused(Exception):
    """A Bot API error answer."""

    def __init__(self, description: str, status: int = 400, **parameters: int) -> None:
        prefix = "Bad Request: " if status == 400 else ""
        super().__init__(prefix + description.removeprefix(prefix))
        self.status, self.parameters = status, parameters

    @property
    def body(self) -> Json:
        body = {"ok": False, "error_code": self.status, "description": str(self)}
        return body | ({"parameters": self.parameters} if any(self.parameters.values()) else {})


def require(condition: object, description: str, status: int = 400) -> None:
    if not condition:
        raise Refused(description, status)


def text_of(params: Mapping[str, Any], field: str) -> str:
    """The text as a reader sees it; Telegram's limits apply after markup is parsed."""
    text: str = params.get(field) or ""
    if params.get("parse_mode") == "HTML":
        text = html.unescape(re.sub(r"<[^>]*>", "", text))
    require(text.strip() or field == "caption", "message text is empty")
    require(len(text) <= (1024 if field == "caption" else 4096), f"message {field} is too long")
    return text


def buttons_of(params: Mapping[str, Any]) -> list[list[Json]]:
    rows: list[list[Json]] = json.loads(params.get("reply_markup", "{}")).get("inline_keyboard", [])
    for row in rows:
        for button in row:
            require(len(button.get("callback_data", "").encode()) <= 64, "BUTTON_DATA_INVALID")
    return rows


def photo_size(data: bytes) -> Json:
    require(len(data) <= 10 * MIB, f"file of size {len(data)} bytes is too big for a photo")
    try:
        width, height = Image.open(io.BytesIO(data)).size
    except (OSError, Image.DecompressionBombError):
        raise Refused("IMAGE_PROCESS_FAILED") from None
    fits = width + height <= 10_000 and max(width, height) <= 20 * min(width, height)
    require(fits, "PHOTO_INVALID_DIMENSIONS")
    return {"width": width, "height": height}


def entities_of(item: Mapping[str, Any], text: str) -> list[Json]:
    """A caption's entities, each with the text that it covers."""
    given = item.get("caption_entities", [])
    units, found = text.encode("utf-16-le"), []
    for each in json.loads(given) if isinstance(given, str) else given:
        start, end = 2 * each["offset"], 2 * (each["offset"] + each["length"])
        require(0 <= start < end <= len(units), "entity ends after the end of the text")
        covered = units[start:end].decode("utf-16-le", errors="surrogatepass")
        require(not re.search("[\ud800-\udfff]", covered), "entity splits a UTF-16 symbol")
        require(re.match(r"\w+://\S+$", each.get("url", "tg://none")), "entity URL is invalid")
        found.append(each | {"text": covered})
    require(len(found) <= 100, "ENTITIES_TOO_LONG")
    return found


class Chats:
    """The messages and files of some chats, each of which has a name."""

    def __init__(self, chats: dict[str, Json]) -> None:
        self.chats = chats
        self.messages: dict[int, Json] = {}
        self.files: dict[str, Json] = {}

    def chat_of(self, params: Mapping[str, Any]) -> str:
        for name, chat in self.chats.items():
            if params.get("chat_id") in (str(chat["id"]), f"@{chat.get('username')}"):
                return name
        raise Refused("chat not found")

    def keep(self, messages: list[Json]) -> None:
        for message in messages:
            self.messages[message["message_id"]] = message
            if message["file"]:
                self.files[message["file"]["file_id"]] = message["file"]

    def save(self, digest: str, data: bytes) -> None:
        """Take an upload's bytes, which only a subclass keeps."""

    def file_of(self, kind: str, source: Any, params: Mapping[str, Any]) -> Json:
        """Resolve an upload, a file_id or a URL. A URL is recorded and never fetched."""
        if isinstance(source, str) and source.startswith("attach://"):
            source = params[source.removeprefix("attach://")]
        if isinstance(source, File):
            data = source.data
            require(data, "file must be non-empty")
            require(len(data) <= 50 * MIB, "Request Entity Too Large", 413)
            file: Json = {"name": source.name, "size": len(data)}
            file |= photo_size(data) if kind == "photo" else {}
            file["sha256"] = digest = hashlib.sha256(data).hexdigest()
            self.save(digest, data)
        elif source.startswith(("http://", "https://")):
            file = {"name": None, "size": 0, "sha256": None, "url": source}
        else:
            require(self.files.get(source, {}).get("kind") == kind, "wrong file identifier")
            return self.files[source]
        return file | {"kind": kind, "file_id": f"{kind}-{os.urandom(12).hex()}"}

    def content(self, item: Json, params: Mapping[str, Any]) -> Json:
        """The message fields of one InputMedia."""
        return {
            "text": (text := text_of(item, "caption")),
            "entities": entities_of(item, text),
            "file": self.file_of(item["type"], item["media"], params),
            "spoiler": item.get("has_spoiler") in (True, "true"),
        }

    def write(self, method: str, params: Mapping[str, Any]) -> list[Json]:
        """Return the messages that a send, edit or delete creates or changes."""
        chat, buttons = self.chat_of(params), buttons_of(params)
        contents: list[Json]
        if method == "sendMessage":
            contents = [{"text": text_of(params, "text"), "file": None, "spoiler": False}]
        elif method == "sendMediaGroup":
            items = json.loads(params["media"])
            require(2 <= len(items) <= 10, "an album holds 2 to 10 items")
            kinds = {item["type"] for item in items}
            require(
                kinds <= {"photo", "video"} or kinds in ({"document"}, {"audio"}), "mixed album"
            )
            contents = [self.content(item, params) for item in items]
        elif method in SEND_MEDIA:
            kind = method.removeprefix("send").lower()
            contents = [self.content({**params, "type": kind, "media": params[kind]}, params)]
        else:
            old = self.messages.get(int(params["message_id"]), {})
            require(old.get("chat") == chat and not old["deleted"], "message not found")
            new = old | {"buttons": buttons, "deleted": method == "deleteMessage"}
            if method == "editMessageText":
                new["text"] = text_of(params, "text")
            elif method == "editMessageMedia":
                new |= self.content(json.loads(params["media"]), params)
            require(new != old, "message is not modified")
            return [new]
        shared = {"chat": chat, "date": int(time.time()), "buttons": buttons, "deleted": False}
        first = len(self.messages) + 1
        return [{"message_id": first + i} | shared | body for i, body in enumerate(contents)]

    def result(self, method: str, messages: list[Json]) -> Any:
        """What a call that wrote these messages returns."""
        if method == "sendMediaGroup":
            return [self.wire(message) for message in messages]
        return True if method == "deleteMessage" else self.wire(messages[0])

    def wire(self, message: Json) -> Json:
        """A stored message in the Bot API's shape."""
        out: Json = {"message_id": message["message_id"], "date": message["date"], "from": BOT}
        out["chat"] = self.chats[message["chat"]]
        if message["buttons"]:
            out["reply_markup"] = {"inline_keyboard": message["buttons"]}
        if not (file := message["file"]):
            return out | {"text": message["text"]}
        media = {
            "file_id": file["file_id"],
            "file_unique_id": file["file_id"],
            "file_name": file["name"],
            "file_size": file["size"],
            "duration": 1,
            "width": file.get("width", 1),
            "height": file.get("height", 1),
        }
        out[file["kind"]] = [media] if file["kind"] == "photo" else media
        return out | {"caption": message["text"]}
