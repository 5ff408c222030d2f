"""A chat platform whose users are played by the adapter."""

import asyncio
import contextvars
import inspect
import itertools
import threading
import time
from functools import partial
from typing import Any

from .link import HOST, NAME, PORT, hermes, report
from .tools import CARRIERS, call_outside_turn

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

    async def connect(self, **_options: Any) -> bool:
        self._listener = asyncio.create_task(self._listen())
        CARRIERS[self._inbox] = partial(self._carry, loop=asyncio.get_running_loop())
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

    async def send_exec_approval(self, chat_id: str, session_key: str, **_prompt: Any) -> Any:
        """Shows an approval prompt, on which the user at once presses Deny."""
        report("prompt", chat=chat_id)
        hermes("tools.approval").resolve_gateway_approval(session_key, "deny")
        return base.SendResult(success=True, message_id=str(next(self._message_ids)))

    async def on_processing_start(self, event: Any) -> None:
        if task := asyncio.current_task():
            self._turns[event.source.chat_id, event.source.user_id] = task
            task.add_done_callback(lambda _: report("settled", id=event.message_id or ""))

    async def _listen(self) -> None:
        await _gateway_started()
        report("connected", inbox=self._inbox)
        aiohttp = hermes("aiohttp")
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
            while True:
                url = f"http://{HOST}:{PORT}/orders/{self._inbox}"
                async with session.get(url) as response:
                    await self._obey(await response.json())

    def _carry(self, order: Order, loop: asyncio.AbstractEventLoop) -> None:
        """Obeys an order in a task that starts as a copy of the caller's context."""
        asyncio.run_coroutine_threadsafe(self._obey(order, carried=True), loop)

    async def _obey(self, order: Order, *, carried: bool = False) -> None:
        if order["order"] == "say":
            await self._receive(order)
            return
        work = partial(call_outside_turn, order)
        if order["order"] == "tick":
            work = partial(self._tick, order, asyncio.get_running_loop())
        # The gateway's own ticker runs on a thread with no context.
        context = contextvars.copy_context() if carried else contextvars.Context()
        threading.Thread(target=context.run, args=(work,), daemon=True).start()

    async def _receive(self, order: Order) -> None:
        chat, user = order["chat"], order["user"]
        source = self.build_source(chat_id=chat, chat_type="group", user_id=user, user_name=user)
        event = base.MessageEvent(text=order["text"], source=source, message_id=order["id"])
        # Hermes starts some turns itself, and would merge a new message into them.
        while not event.is_command() and not self._is_idle(chat, user):
            await asyncio.wait([self._turns[chat, user]])
        await self.handle_message(event)

    def _is_idle(self, chat: str, user: str) -> bool:
        turn = self._turns.get((chat, user))
        return turn is None or turn.done()

    def _tick(self, order: Order, loop: asyncio.AbstractEventLoop) -> None:
        """Brings the scheduler's next tick forward."""
        tick = hermes("cron.scheduler").tick
        options = {"verbose": False, "adapters": {self.platform: self}, "loop": loop}
        if "sync" in inspect.signature(tick).parameters:
            options["sync"] = False
        if not tick(**options):
            time.sleep(0.1)  # Another tick holds the lock.
            report("idle-tick", id=order["id"])


async def _gateway_started() -> None:
    """Until then, Hermes would set a message aside and report it as handled."""
    runner = getattr(hermes("gateway.run"), "_gateway_runner_ref", lambda: None)()
    while getattr(runner, "_startup_restore_in_progress", False):
        await asyncio.sleep(0.01)
