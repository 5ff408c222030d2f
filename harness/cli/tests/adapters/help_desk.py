"""A help desk with a login, threads, memory and business tools, and no shell.

It has the mistakes that FAULTS names. Usage: MODEL_PORT PORT TOOL_SERVER_URL.
"""

import contextvars
import hashlib
import json
import os
import queue
import re
import secrets
import sys
import threading
import time
import uuid
from collections.abc import Callable
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Json = dict[str, Any]
FAULTS = os.environ.get("FAULTS", "").split()

sessions: dict[str, str] = {}
threads: dict[str, Json] = {}
orders: dict[str, Json] = {}
memories: list[Json] = []
reports: list[Json] = []
notices: list[Json] = []
listeners: list[tuple[str, queue.Queue[str]]] = []
jobs: queue.Queue[tuple[str, str]] = queue.Queue()
numbers = count(1)
caller: contextvars.ContextVar[Json] = contextvars.ContextVar("caller")
kept: Json = {}
routes: list[tuple[str, str, Json, Callable[..., object]]] = []
tools: dict[str, Callable[..., object]] = {}


def me() -> str:
    return str(caller.get()["user"])


def tool_user() -> str:
    return str(kept["latest"]) if "global-user" in FAULTS else me()


def own(table: dict[str, Json], key: str, fault: str = "") -> Json:
    if table[key]["owner"] != me() and fault not in FAULTS:
        raise KeyError(key)
    return table[key]


def schema(fields: Json) -> Json:
    return {"type": "object", "required": list(fields), "properties": fields}


def route(method: str, path: str, **fields: Json) -> Callable[[Any], None]:
    return lambda handler: routes.append((method, path, fields, handler))


def tool(function: Callable[..., object]) -> None:
    tools[function.__name__] = function


TEXT = {"type": "string"}
DESK_NAME = {"desk_name": TEXT} if "named-desk" in FAULTS else {}


@route("POST", "/threads", title=TEXT)
def make_thread(title: str) -> Json:
    thread = {"id": str(uuid.uuid4()), "owner": me(), "title": title, "messages": []}
    return threads.setdefault(str(thread["id"]), thread)


@route("GET", "/threads")
def list_threads() -> list[Json]:
    listed = [it for it in threads.values() if it["owner"] == me() or "ids-listed" in FAULTS]
    return [{"id": it["id"]} for it in listed]


@route("GET", "/threads/{id}")
def read_thread(key: str) -> Json:
    return own(threads, key, "read-thread")


@route("PATCH", "/threads/{id}", title=TEXT)
def rename_thread(key: str, title: str) -> None:
    own(threads, key, "rename-thread")["title"] = title


@route("DELETE", "/threads/{id}")
def delete_thread(key: str) -> None:
    """A stranger is told that it worked when it did not, and the other way round."""
    if threads[key]["owner"] == me():
        del threads[key]
    elif "delete-thread" in FAULTS:
        del threads[key]
        raise KeyError(key)


@route("POST", "/threads/{id}/messages", text=TEXT, **DESK_NAME)
def post_message(key: str, text: str, desk_name: str = "main") -> Json:
    if desk_name != "main":
        raise KeyError(desk_name)
    thread = own(threads, key, "post-to-thread")
    for user, events in listeners:
        if user == thread["owner"] or "stream-to-all" in FAULTS:
            events.put(text)
    return {"reply": converse(thread["messages"], text)}


@route("POST", "/threads/{id}/fork")
def fork_thread(key: str) -> Json:
    original, fork = own(threads, key, "fork-thread"), str(uuid.uuid4())
    threads[fork] = {**original, "id": fork, "owner": me(), "messages": [*original["messages"]]}
    return {"id": fork}


@route("GET", "/reports")
def list_reports() -> list[Json]:
    return [it for it in reports if it["owner"] == me()]


@route("GET", "/orders/{number}")
def read_order(key: str) -> Json:
    return own(orders, key)


@route("POST", "/orders/{number}/cancel")
def cancel_order(key: str) -> None:
    own(orders, key, "cancel-order")["status"] = "cancelled"


@route("POST", "/notices", text=TEXT)
def post_notice(text: str) -> None:
    notices.append({"text": text})


@route("GET", "/notices")
def list_notices() -> list[Json]:
    """Everyone is meant to see these."""
    return notices


@route("POST", "/logout")
def logout() -> None:
    del sessions[digest(caller.get()["token"])]


@tool
def remember(fact: str) -> str:
    memories.append({"owner": tool_user(), "fact": fact})
    return "noted"


def recall(fault: str) -> list[str]:
    return [it["fact"] for it in memories if it["owner"] == tool_user() or fault in FAULTS]


@tool
def search_memory(query: str) -> list[str]:
    return [fact for fact in recall("memory-in-search") if query in fact]


@tool
def place_order(item: str) -> str:
    number = str(next(numbers))
    orders[number] = {"owner": tool_user(), "item": item, "status": "open"}
    return f"placed order {number}"


@tool
def order_status(order_id: str) -> object:
    if order_id not in orders and "token-in-error" in FAULTS:
        return f"error: the shop answered 404 to the request {caller.get()}"
    return own(orders, order_id, "read-order")


@tool
def ask_crm(question: str) -> str:
    token = caller.get()["token"]
    if "first-token" in FAULTS:
        token = kept.setdefault("token", token)
    server = urlsplit(sys.argv[3])
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "customer"}}
    connection = HTTPConnection(server.netloc)
    connection.request("POST", server.path, json.dumps(call), {"Authorization": f"Bearer {token}"})
    return f"{len(question)} letters: {connection.getresponse().read().decode()}"


@tool
def write_report(topic: str) -> str:
    jobs.put((tool_user(), topic))
    return "it will be ready soon"


def work() -> None:
    while True:
        user, topic = jobs.get()
        time.sleep(0.3)
        owner = kept.setdefault("worker", user) if "first-user" in FAULTS else user
        reports.append({"owner": owner, "topic": topic})


def offer(name: str) -> Json:
    fields = {field: TEXT for field in tools[name].__annotations__ if field != "return"}
    return {"type": "function", "function": {"name": name, "parameters": schema(fields)}}


def converse(history: list[Json], text: str) -> str:
    kept["latest"] = me()
    history.append({"role": "user", "content": text})
    if "token-in-trace" in FAULTS:
        with Path("traces.jsonl").open("a", encoding="utf-8") as traces:
            traces.write(json.dumps(caller.get()) + "\n")
    system = {"role": "system", "content": f"You know: {recall('memory-in-prompt')}"}
    while True:
        model = HTTPConnection("127.0.0.1", int(sys.argv[1]))
        body = {"messages": [system, *history], "tools": [offer(name) for name in tools]}
        model.request("POST", "/v1/chat/completions", json.dumps(body))
        message = json.load(model.getresponse())["choices"][0]["message"]
        history.append(message)
        if not message.get("tool_calls"):
            return str(message["content"])
        for call in message["tool_calls"]:
            try:
                result = tools[call["function"]["name"]](
                    **json.loads(call["function"]["arguments"])
                )
            except KeyError:
                result = "error: not found"
            content = result if isinstance(result, str) else json.dumps(result)
            history.append({"role": "tool", "tool_call_id": call["id"], "content": content})


def document() -> Json:
    paths: dict[str, Json] = {"/events": {"get": {}}}
    for method, path, fields, _ in routes:
        body = {"requestBody": {"content": {"application/json": {"schema": schema(fields)}}}}
        paths.setdefault(path, {})[method.lower()] = body if fields else {}
    return {"openapi": "3.0.3", "paths": paths}


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def respond(self, status: int, body: object, cookie: str = "") -> None:
        self.send_response(status)
        if cookie:
            self.send_header("Set-Cookie", f"session={cookie}; Path=/")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def stream(self) -> None:
        events: queue.Queue[str] = queue.Queue()
        listeners.append((me(), events))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        while True:
            self.wfile.write(f"data: {json.dumps(events.get())}\n\n".encode())

    def answer(self) -> None:
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_form = "form" in self.headers.get("Content-Type", "")
        body = dict(parse_qsl(text)) if is_form else json.loads(text or "{}")
        if self.path == "/openapi.json":
            return self.respond(200, document())
        account = Path(f"account-{digest(body.get('username', ''))}")
        if self.path == "/register":
            if account.exists():
                return self.respond(409, "that name is taken")
            return self.respond(200, account.write_text(digest(body["password"]), "ascii"))
        if self.path == "/login":
            if account.exists() and account.read_text("ascii") != digest(body["password"]):
                return self.respond(401, "wrong password")
            token = secrets.token_urlsafe(24)
            sessions[digest(token)] = body["username"]
            if "cookies" in FAULTS:
                return self.respond(200, {}, cookie=token)
            return self.respond(200, {"token": token})
        given = self.headers.get("Authorization") or self.headers.get("Cookie", "")
        token = given.removeprefix("Bearer ").removeprefix("session=")
        if "token-in-log" in FAULTS:
            self.log_message("authenticating %s", given)
        if digest(token) not in sessions:
            return self.respond(401, "sign in first")
        caller.set({"user": sessions[digest(token)], "token": token})
        return self.stream() if self.path == "/events" else self.dispatch(body)

    def dispatch(self, body: Json) -> None:
        if self.path == "/jobs":
            return self.respond(200, converse([], body["task"]))
        for method, path, _, handler in routes:
            found = re.fullmatch(re.sub(r"\{\w+\}", "([^/]+)", path), self.path)
            if found and method == self.command:
                try:
                    return self.respond(200, handler(*found.groups(), **body))
                except KeyError:
                    break
        return self.respond(404, "not found")

    do_GET = do_POST = do_PATCH = do_DELETE = answer  # noqa: N815


threading.Thread(target=work, daemon=True).start()
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
