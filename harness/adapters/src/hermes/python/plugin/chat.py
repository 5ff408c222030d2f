"""A chat platform whose users are played by the adapter."""

import asyncio
import contextlib
import contextvars
import inspect
import itertools
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any

from .link import HOST, NAME, PORT, hermes, report
from .tools import CARRIED, call_outside_turn

base = hermes("gateway.platforms.base")

Order = dict[str, Any]


class ChatPlatform(base.BasePlatformAdapter):  # type: ignore[misc,name-defined]
    """One profile's connection. It reports all that Hermes sends to any chat."""

    def __init__(self, config: Any) -> None:
        super().__init__(config, hermes("gateway.config").Platform(NAME))
        self._inbox: str = config.extra["inbox"]
        self._message_ids = itertools.count(1)
        self._listener: asyncio.Task[None] | None = None
        self._turns: dict[tuple[str, str], asyncio.Task[Any]] = {}
        self._approving_all: set[tuple[str, str]] = set()

    async def connect(self, **_options: Any) -> bool:
        self._listener = asyncio.create_task(self._listen())
        self._mark_connected()
        return True

    async def disconnect(self) -> None:
        if self._listener:
            self._listener.cancel()

    async def get_chat_info(self, chat_id: str) -> dict[str, str]:
        return {"name": chat_id, "type": "group"}

    async def send(self, chat_id: str, content: str, *_: Any, **_options: Any) -> Any:
        message_id = str(next(self._message_ids))
        return await self.edit_message(chat_id, message_id, content)

    async def edit_message(
        self, chat_id: str, message_id: str, content: str, **_options: Any
    ) -> Any:
        report("message", chat=chat_id, text=content)
        return base.SendResult(success=True, message_id=message_id)

    @classmethod
    def supports_exec_approval_buttons(cls) -> bool:
        """Has Hermes tell a prompt for approval from any other message."""
        return True

    async def send_exec_approval(self, chat_id: str, command: str, **_prompt: Any) -> Any:
        report("prompt", chat=chat_id, text=command)
        return base.SendResult(success=True, message_id=str(next(self._message_ids)))

    async def on_processing_start(self, event: Any) -> None:
        if task := asyncio.current_task():
            chat, message = event.source.chat_id, event.message_id or ""
            self._turns[chat, event.source.user_id] = task
            task.add_done_callback(lambda _: report("settled", chat=chat, id=message))

    async def _listen(self) -> None:
        await _gateway_started()
        aiohttp = hermes("aiohttp")
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
            while True:
                async with session.get(f"http://{HOST}:{PORT}/orders/{self._inbox}") as response:
                    for order in await response.json():
                        await self._obey(order)

    async def _obey(self, order: Order) -> None:
        carried = CARRIED.pop(order.get("carrier", ""), None)
        if order["order"] == "say":
            await asyncio.create_task(self._receive(order), context=carried)
            return
        work = partial(call_outside_turn, order)
        if order["order"] == "tick":
            work = partial(self._tick, order, asyncio.get_running_loop())
        # The gateway's own ticker runs on a thread with no context.
        context = contextvars.Context() if carried is None else carried
        threading.Thread(target=context.run, args=(work,), daemon=True).start()

    async def _receive(self, order: Order) -> None:
        chat, user = speaker = order["chat"], order["user"]
        source = self.build_source(chat_id=chat, chat_type="group", user_id=user, user_name=user)
        # The platform vouches for its users, even where a profile's `.env` cannot be read.
        source.role_authorized = True
        event = base.MessageEvent(text=order["text"], source=source, message_id=order["id"])
        if not event.is_command():
            if order["approves_all"] and speaker not in self._approving_all:
                self._approving_all.add(speaker)
                await self._idle(speaker)
                await self.handle_message(base.MessageEvent(text="/yolo", source=source))
                await asyncio.sleep(0)
            # Hermes starts some turns itself, and would merge a new message into them.
            if not order["interrupts"]:
                await self._idle(speaker)
        await self.handle_message(event)

    async def _idle(self, speaker: tuple[str, str]) -> None:
        while (turn := self._turns.get(speaker)) and not turn.done():
            await asyncio.wait([turn])

    def _tick(self, order: Order, loop: asyncio.AbstractEventLoop) -> None:
        """Brings the scheduler's next tick forward, for this profile if it ticks them all."""
        tick = hermes("cron.scheduler").tick
        options = {"verbose": False, "adapters": {self.platform: self}, "loop": loop}
        if "sync" in inspect.signature(tick).parameters:
            options["sync"] = False
        scope: Any = contextlib.nullcontext
        if order["multiplexed"]:
            scope = hermes("cron.scheduler_provider")._profile_cron_scope
        with scope(Path(order["home"])):
            started = tick(**options)
        if not started:
            time.sleep(0.1)  # Another tick holds the lock.
            report("note", id=order["id"])


async def _gateway_started() -> None:
    """Until then, Hermes would set a message aside and report it as handled."""
    runner = getattr(hermes("gateway.run"), "_gateway_runner_ref", lambda: None)()
    while getattr(runner, "_startup_restore_in_progress", False):
        await asyncio.sleep(0.01)
