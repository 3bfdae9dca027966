"""The part of the Telegram Bot API that TelePost uses, plus /_rig/* for tests.

State lives in the working directory: journal.jsonl (one line a call) and files/.
"""

from __future__ import annotations

import asyncio
import hashlib
import html
import io
import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web
from PIL import Image

Json = dict[str, Any]

MIB = 1024 * 1024
BOT = {"id": 1000, "is_bot": True, "first_name": "Rig", "username": "rig_bot"}
ADMIN = {"id": int(os.environ["OWNER_ID"]), "is_bot": False, "first_name": "Admin"}
CHATS: dict[str, Json] = {
    "admin": {"id": ADMIN["id"], "type": "private"},
    "review": {"id": int(os.environ["REVIEW_CHAT_ID"]), "type": "supergroup", "title": "Review"},
    "channel": {"id": int(os.environ["CHANNEL_ID"]), "type": "channel", "title": "Channel"},
}
BUTTONS = {
    "approve": "review_approve:{review_id}",
    "reject": "review_reject:{review_id}",
    "refetch": "review_refetch:{review_id}",
    "recover": "sched_recover|{target_id}|normal",
    "recover_relaxed": "sched_recover|{target_id}|relaxed",
}
SEND_MEDIA = {"sendPhoto", "sendVideo", "sendAnimation", "sendAudio", "sendDocument"}
NO_EFFECT = {"deleteWebhook", "setMyCommands", "setChatMenuButton", "pinChatMessage"}
JOURNAL, FILES = Path("journal.jsonl"), Path("files")


class Refused(Exception):
    """A Bot API error answer."""

    def __init__(self, description: str, status: int = 400, retry_after: int = 0) -> None:
        prefix = "Bad Request: " if status == 400 else ""
        super().__init__(prefix + description.removeprefix(prefix))
        self.status, self.retry_after = status, retry_after


def require(condition: object, description: str, status: int = 400) -> None:
    if not condition:
        raise Refused(description, status)


def chat_of(params: Mapping[str, Any]) -> str:
    for name, chat in CHATS.items():
        if str(chat["id"]) == params.get("chat_id"):
            return name
    raise Refused("chat not found")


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


def wire(message: Json) -> Json:
    """A stored message in the Bot API's shape."""
    out: Json = {"message_id": message["message_id"], "date": message["date"], "from": BOT}
    out["chat"] = CHATS[message["chat"]]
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


class Telegram:
    """The fake's chats, files, updates and faults, with its request handlers."""

    def __init__(self) -> None:
        self.calls: list[Json] = []
        self.messages: dict[int, Json] = {}
        self.files: dict[str, Json] = {}
        self.faults: list[Json] = []
        self.updates: list[Json] = []
        self.new_update = asyncio.Event()
        self.answers: dict[str, asyncio.Future[str]] = {}
        FILES.mkdir(exist_ok=True)
        JOURNAL.touch()
        with JOURNAL.open() as journal:
            for line in journal:
                self.apply(json.loads(line))

    def apply(self, call: Json) -> None:
        self.calls.append(call)
        for message in call["messages"]:
            self.messages[message["message_id"]] = message
            if message["file"]:
                self.files[message["file"]["file_id"]] = message["file"]

    def record(self, method: str, messages: list[Json], error: str | None = None) -> None:
        call = {"seq": len(self.calls) + 1, "method": method, "error": error, "messages": messages}
        with JOURNAL.open("a") as journal:
            journal.write(json.dumps(call) + "\n")
        self.apply(call)

    def file_of(self, kind: str, source: Any, params: Mapping[str, Any]) -> Json:
        """Resolve an upload, a file_id or a URL. A URL is recorded and never fetched."""
        if isinstance(source, str) and source.startswith("attach://"):
            source = params[source.removeprefix("attach://")]
        if isinstance(source, web.FileField):
            data = source.file.read()
            require(data, "file must be non-empty")
            require(len(data) <= 50 * MIB, "Request Entity Too Large", 413)
            file: Json = {"name": source.filename, "size": len(data)}
            file |= photo_size(data) if kind == "photo" else {}
            file["sha256"] = digest = hashlib.sha256(data).hexdigest()
            (FILES / digest).write_bytes(data)
        elif source.startswith(("http://", "https://")):
            file = {"name": None, "size": 0, "sha256": None, "url": source}
        else:
            require(self.files.get(source, {}).get("kind") == kind, "wrong file identifier")
            return self.files[source]
        return file | {"kind": kind, "file_id": f"{kind}-{os.urandom(12).hex()}"}

    def content(self, item: Json, params: Mapping[str, Any]) -> Json:
        """The message fields of one InputMedia."""
        return {
            "text": text_of(item, "caption"),
            "file": self.file_of(item["type"], item["media"], params),
            "spoiler": item.get("has_spoiler") in (True, "true"),
        }

    def write(self, method: str, params: Mapping[str, Any]) -> list[Json]:
        """Return the messages that a send, edit or delete creates or changes."""
        chat, buttons = chat_of(params), buttons_of(params)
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

    async def call(self, method: str, params: Mapping[str, Any]) -> Any:
        for fault in self.faults:
            if fault["count"] > 0 and method.startswith(fault["method"]):
                fault["count"] -= 1
                await asyncio.sleep(fault.get("delay", 0))
                if "status" in fault:
                    description = fault.get("description", "injected fault")
                    raise Refused(description, fault["status"], fault.get("retry_after", 0))
                break
        if method == "getUpdates":
            self.updates = [
                u for u in self.updates if u["update_id"] >= int(params.get("offset", 0))
            ]
            if not self.updates:
                self.new_update.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.new_update.wait(), float(params.get("timeout", 0)))
            return self.updates
        if method == "getMe":
            return BOT
        if method == "getFile":
            file = self.files.get(params["file_id"], {})
            require(file.get("sha256"), "invalid file_id")
            require(file["size"] <= 20 * MIB, "file is too big")
            ids = {"file_id": file["file_id"], "file_unique_id": file["file_id"]}
            return ids | {"file_size": file["size"], "file_path": file["sha256"]}
        if method == "answerCallbackQuery":
            require(len(params.get("text", "")) <= 200, "MESSAGE_TOO_LONG")
            answer = self.answers.pop(params["callback_query_id"], None)
            if answer and not answer.done():
                answer.set_result(params.get("text", ""))
            return True
        if method in NO_EFFECT:
            return True
        known = SEND_MEDIA | {"sendMessage", "sendMediaGroup", "deleteMessage"}
        require(method in known or method.startswith("editMessage"), "Not Found", 404)
        messages = self.write(method, params)
        self.record(method, messages)
        if method == "sendMediaGroup":
            return [wire(message) for message in messages]
        return True if method == "deleteMessage" else wire(messages[0])

    async def bot_api(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        try:
            result = await self.call(method, await request.post())
        except Refused as error:
            self.record(method, [], str(error))
            body: Json = {"ok": False, "error_code": error.status, "description": str(error)}
            if error.retry_after:
                body["parameters"] = {"retry_after": error.retry_after}
            return web.json_response(body, status=error.status)
        return web.json_response({"ok": True, "result": result})

    def push(self, update: Json) -> None:
        # Clock-based ids keep rising across restarts.
        self.updates.append({"update_id": time.time_ns() // 1000} | update)
        self.new_update.set()

    async def ready(self, _request: web.Request) -> web.Response:
        return web.json_response({"ready": True})

    async def list_calls(self, request: web.Request) -> web.Response:
        return web.json_response(self.calls[int(request.query.get("since", 0)) :])

    async def list_messages(self, request: web.Request) -> web.Response:
        chat = request.query.get("chat")
        live = [m for m in self.messages.values() if not m["deleted"] and chat in (None, m["chat"])]
        return web.json_response(live)

    async def set_faults(self, request: web.Request) -> web.Response:
        self.faults = [{"method": "send", "count": 1} | fault for fault in await request.json()]
        return web.json_response(self.faults)

    async def say(self, request: web.Request) -> web.Response:
        text = (await request.json())["text"]
        message = {"message_id": 0, "date": int(time.time()), "from": ADMIN, "chat": CHATS["admin"]}
        if text.startswith("/"):
            message["entities"] = [
                {"type": "bot_command", "offset": 0, "length": len(text.split()[0])}
            ]
        self.push({"message": message | {"text": text}})
        return web.json_response({"sent": True})

    async def press(self, request: web.Request) -> web.Response:
        body = await request.json()
        try:
            data = body.get("data") or BUTTONS[body["action"]].format(**body)
        except KeyError as error:
            return web.json_response({"error": f"missing or unknown: {error}"}, status=400)
        carriers = [
            message
            for message in self.messages.values()
            if not message["deleted"]
            and body.get("message_id") in (None, message["message_id"])
            and any(b.get("callback_data") == data for row in message["buttons"] for b in row)
        ]
        if not carriers:
            return web.json_response({"error": f"no message has the button {data}"}, status=404)
        query_id, message = str(time.time_ns()), carriers[-1]
        answer = self.answers[query_id] = asyncio.get_running_loop().create_future()
        query = {"id": query_id, "from": ADMIN, "chat_instance": "1", "data": data}
        self.push({"callback_query": query | {"message": wire(message)}})
        try:
            text = await asyncio.wait_for(answer, 15)
        except TimeoutError:
            return web.json_response({"error": "the bot did not answer the press"}, status=504)
        return web.json_response({"message_id": message["message_id"], "answer": text})


async def make_app() -> web.Application:
    telegram = Telegram()
    app = web.Application(client_max_size=512 * MIB)
    app.add_routes(
        [
            web.post("/bot{token}/{method}", telegram.bot_api),
            web.static(f"/file/bot{os.environ['TOKEN']}", FILES),
            web.static("/_rig/files", FILES),
            web.get("/_rig/ready", telegram.ready),
            web.get("/_rig/calls", telegram.list_calls),
            web.get("/_rig/messages", telegram.list_messages),
            web.post("/_rig/press", telegram.press),
            web.post("/_rig/say", telegram.say),
            web.post("/_rig/faults", telegram.set_faults),
        ]
    )
    return app


if __name__ == "__main__":
    port = urlsplit(os.environ["RIG_TELEGRAM_URL"]).port
    web.run_app(make_app(), host="127.0.0.1", port=port, shutdown_timeout=0.1)
