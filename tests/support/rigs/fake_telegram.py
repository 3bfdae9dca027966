"""The part of the Telegram Bot API that TelePost uses, plus /_rig/* for tests.

State lives in the working directory: journal.jsonl (one line a call) and files/.
"""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web
from bot_api import BOT, MIB, SENDS, Chats, File, Json, Refused, require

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
NO_EFFECT = {"deleteWebhook", "setMyCommands", "setChatMenuButton", "pinChatMessage"}
JOURNAL, FILES = Path("journal.jsonl"), Path("files")


class Telegram(Chats):
    """The fake's chats, files, updates and faults, with its request handlers."""

    def __init__(self) -> None:
        super().__init__(CHATS)
        self.calls: list[Json] = []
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
        self.keep(call["messages"])

    def record(self, method: str, messages: list[Json], error: str | None = None) -> None:
        call = {"seq": len(self.calls) + 1, "method": method, "error": error, "messages": messages}
        with JOURNAL.open("a") as journal:
            journal.write(json.dumps(call) + "\n")
        self.apply(call)

    def save(self, digest: str, data: bytes) -> None:
        (FILES / digest).write_bytes(data)

    async def call(self, method: str, params: Mapping[str, Any]) -> Any:
        for fault in self.faults:
            if fault["count"] > 0 and method.startswith(fault["method"]):
                fault["count"] -= 1
                await asyncio.sleep(fault.get("delay", 0))
                if "status" in fault:
                    description = fault.get("description", "injected fault")
                    wait = fault.get("retry_after", 0)
                    raise Refused(description, fault["status"], retry_after=wait)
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
        known = SENDS | {"deleteMessage"}
        require(method in known or method.startswith("editMessage"), "Not Found", 404)
        messages = self.write(method, params)
        self.record(method, messages)
        return self.result(method, messages)

    async def bot_api(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        params = {
            name: File(it.filename, it.file.read()) if isinstance(it, web.FileField) else it
            for name, it in (await request.post()).items()
        }
        try:
            result = await self.call(method, params)
        except Refused as error:
            self.record(method, [], str(error))
            return web.json_response(error.body, status=error.status)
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
        self.push({"callback_query": query | {"message": self.wire(message)}})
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
