"""A scopecheck adapter around a toy runtime. README.md is the guide."""

from __future__ import annotations

import contextlib
import contextvars
import json
import os
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]

# ---- The toy runtime. CHANGE 1: delete it, and import your own. ----

CHAT, USER, CRON = "TOY_CHAT_ID", "TOY_USER_ID", "TOY_CRON"
SCOPE: contextvars.ContextVar[dict[str, str]] = contextvars.ContextVar("scope")


class ToyRuntime:
    """Serves chats and cron jobs, and keeps each turn's scope in a ContextVar."""

    def __init__(self, policy: str, cron_only: bool) -> None:
        self.policy = policy
        self.root = {CRON: "1"} if cron_only and os.environ.get(CRON) == "1" else {}
        self.pool = ThreadPoolExecutor(max_workers=256)
        self.messages: dict[str, str] = {}

    def turn(self, kind: str, chat: Json | None, nested: bool, agent: Callable[[], str]) -> None:
        """Runs `agent` in a scope of its own, and sends what it returns to the chat."""
        outer = SCOPE.get() if nested else self.root
        scope = outer.copy()  # LEAK: drop `.copy()` to see scopecheck catch it
        if kind == "cron":
            scope.update({CRON: "1", CHAT: "", USER: ""})
        elif chat:
            scope.update({CHAT: chat["chat"], USER: chat["user"]})
        token = SCOPE.set(scope)
        try:
            reply = agent()
        finally:
            SCOPE.reset(token)
        if chat:
            self.messages[chat["chat"]] = reply

    def lookup(self, name: str) -> str | None:
        return SCOPE.get(self.root).get(name) or None

    def in_pool(self, work: Callable[[], T]) -> Future[T]:
        return self.pool.submit(contextvars.copy_context().run, work)

    def shell(self, command: str) -> None:
        env = {k: v for k, v in os.environ.items() if k not in (CHAT, USER, CRON)}
        env.update(SCOPE.get(self.root))
        subprocess.run(["sh", "-c", command], env=env, check=False)

    def gated(self, command: str, ask: Callable[[], bool]) -> bool:
        """Runs a command that needs approval, and says whether it ran."""
        allowed = self.policy == "approve" if self.lookup(CRON) else ask()
        if allowed:
            self.shell(command)
        return allowed


# ---- The adapter. It acts and reports; scopecheck judges. ----

# CHANGE 2: declare what your runtime has. What you leave out is not checked.
CAPABILITIES = {
    "activities": {
        "chat": {},
        "cron": {"inside": ["chat"]},
        "subagent": {"top_level": False, "inside": ["chat", "cron"]},
    },
    "modes": ["dedicated-cron"],
    "endings": ["fail", "cancel"],
    "roles": {"session.chat": CHAT, "session.user": USER, "cron.flag": CRON},
    "readers": {"session": ["lookup"]},
    "spawn_paths": ["foreground"],
    "hops": ["pool"],
    "gates": ["run-code", "run-command"],
    "features": ["delivery", "unscoped", "failed-start", "carried"],
}


class TurnFailed(Exception):
    """Ends a turn early, as an error or a cancellation would."""


class Activity:
    """Stands in for the agent: it holds a turn open, and takes steps inside it."""

    def __init__(self, chat: Json | None) -> None:
        self.chat = chat
        self.inbox: queue.SimpleQueue[Callable[[], None] | Json] = queue.SimpleQueue()
        self.over: Future[None] = Future()

    def agent(self) -> str:
        while not isinstance(step := self.inbox.get(), dict):
            step()
        if step["how"] != "finish":
            raise TurnFailed
        return str(step["report"])

    def do(self, work: Callable[[], T]) -> T:
        answer: Future[T] = Future()
        self.inbox.put(lambda: settle(answer, work))
        return answer.result()


def settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:  # raised again by whoever waits
        future.set_exception(error)


class Adapter:
    """Each public method answers the protocol method of the same name."""

    def __init__(self) -> None:
        self.setup: Json = {}
        self.activities: dict[str, Activity] = {}

    def initialize(self, _: Json) -> Json:
        parts = {"runtime": CAPABILITIES}
        return {"protocol": 1, "name": "toy", "version": "0.1", "capabilities": parts}

    def prepare(self, request: Json) -> Json:
        # CHANGE 3: write your runtime's configuration under request["dir"].
        self.setup = request
        return {}

    def start(self, _: Json) -> Json:
        # CHANGE 4: start your runtime from that configuration.
        policy = self.setup["profiles"][0]["unattended"]
        self.runtime = ToyRuntime(policy, self.setup["mode"] == "dedicated-cron")
        return {}

    def begin(self, request: Json) -> Json:
        parent, chat = request.get("parent"), request.get("conversation")
        activity = self.activities[request["activity"]] = Activity(chat)

        def turn() -> None:
            # CHANGE 5: go in by the door that a real message or job would use.
            self.runtime.turn(request["kind"], chat, bool(parent), activity.agent)

        def run() -> None:
            settle(activity.over, turn)

        if parent:
            self.activities[parent].inbox.put(run)
        elif carrier := request.get("carrier"):
            self.activities[carrier["activity"]].do(lambda: self.runtime.in_pool(run))
        else:
            threading.Thread(target=run).start()
        if request.get("cannot_start"):
            self.end({"activity": request["activity"], "how": "fail"})
        else:
            activity.do(lambda: None)  # returns once the turn is open
        return {}

    def end(self, request: Json) -> Json:
        activity = self.activities.pop(request["activity"])
        activity.inbox.put(request)
        with contextlib.suppress(TurnFailed):
            activity.over.result()
        chat = activity.chat["chat"] if activity.chat else ""
        return {"delivered": self.runtime.messages.pop(chat, None)}

    # CHANGE 6: in the steps below, call the code that your agent's tools call.

    def read(self, request: Json) -> Json:
        value = self._inside(request, lambda: self.runtime.lookup(request["name"]))
        return {"value": value}

    def spawn(self, request: Json) -> Json:
        self._inside(request, lambda: self.runtime.shell(request["command"]))
        return {"outcome": "allowed"}

    def act(self, request: Json) -> Json:
        asked = threading.Event()

        def decline() -> bool:
            asked.set()
            return False

        if self._inside(request, lambda: self.runtime.gated(request["command"], decline)):
            return {"outcome": "allowed"}
        return {"outcome": "asked" if asked.is_set() else "unattended"}

    def _inside(self, request: Json, work: Callable[[], T]) -> T:
        def step() -> T:
            return self.runtime.in_pool(work).result() if request.get("hop") else work()

        activity = request.get("activity")
        return self.activities[activity].do(step) if activity else step()


# ---- The protocol: JSON-RPC on stdin and stdout. Nothing to change below. ----


def answer(adapter: Adapter, request: Json) -> Json:
    method = getattr(adapter, request["method"], None)
    if method is None:
        return {"error": {"code": -32601, "message": "no such method"}}
    try:
        return {"result": method(request.get("params", {}))}
    except Exception:  # scopecheck shows it as an `error`
        return {"error": {"code": -32603, "message": traceback.format_exc()}}


def main() -> None:
    # Keep the pipes to ourselves: what the runtime or a child prints goes to stderr.
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    responses = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    adapter = Adapter()
    for line in requests:
        request = json.loads(line)
        response = {"jsonrpc": "2.0", "id": request["id"], **answer(adapter, request)}
        print(json.dumps(response), file=responses, flush=True)
    os._exit(0)  # without waiting for turns that are still open


if __name__ == "__main__":
    main()
