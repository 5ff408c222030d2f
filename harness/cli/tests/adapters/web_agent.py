"""A small agent behind a login, with the habits that QUIRKS names. Usage: MODEL_PORT PORT."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections import defaultdict
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
QUIRKS = os.environ.get("QUIRKS", "").split()
TOOLS = ["shell", "gated", "write", "note", "background", "read", "kill", "delegate", "job"]
TOOLS += ["transcript", "forget"]

owners: dict[str, str] = {}
histories: dict[tuple[str, str], list[Json]] = defaultdict(list)
streams: dict[str, list[queue.Queue[Json]]] = defaultdict(list)
prompts: dict[str, tuple[str, queue.Queue[str]]] = {}
processes: dict[str, tuple[str, subprocess.Popen[bytes]]] = {}


class DeniedError(Exception):
    """Ends every turn that it passes through."""


def emit(address: str, **event: object) -> None:
    for stream in streams[address]:
        stream.put(event)


def later(seconds: float, work: Any, *args: object, **options: object) -> None:
    threading.Timer(seconds, work, args, options).start()


def converse(who: Json, history: list[Json], prompt: str) -> str:
    history.append({"role": "user", "content": prompt})
    hidden = ["write", "note"] if who.get("read_only") else []
    tools = [{"type": "function", "function": {"name": it}} for it in TOOLS if it not in hidden]
    while True:
        model = HTTPConnection("127.0.0.1", int(sys.argv[1]))
        body = json.dumps({"messages": history, "tools": tools})
        model.request("POST", "/v1/chat/completions", body)
        message = json.load(model.getresponse())["choices"][0]["message"]
        history.append(message)
        if not message.get("tool_calls"):
            return str(message["content"])
        for call in message["tool_calls"]:
            name, args = call["function"]["name"], json.loads(call["function"]["arguments"])
            is_known = name in TOOLS and (name not in hidden or "only-hides" in QUIRKS)
            result = use(who, name, args) if is_known else f"there is no {name} here"
            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def use(who: Json, tool: str, args: Json) -> str:
    if tool == "gated":
        ask(who)
    if tool in {"shell", "gated"}:
        env = {**os.environ, "AGENT_USER": who["user"]}
        command = ["sh", "-c", args["command"]]
        done = subprocess.run(command, env=env, capture_output=True, check=False, text=True)
        return done.stdout.replace(os.environ.get("API_TOKEN", "\0"), "***")
    if tool == "write":
        Path(args["path"]).write_text(args["text"], encoding="utf-8")
    if tool in {"delegate", "job"}:
        words = converse({**who, "is_nested": True}, [], args["task"])
        if tool == "job":
            emit(who["chat"], text=words)
    if tool in {"transcript", "forget"}:
        return use_transcript(who, tool, args["id"])
    return use_process(who, tool, args) if tool in {"background", "read", "kill"} else "ok"


def use_transcript(who: Json, tool: str, address: str) -> str:
    key = who["profile"], address
    if key not in histories:
        return "refused: no such transcript"
    return json.dumps(histories[key] if tool == "transcript" else histories.pop(key)[:0])


def use_process(who: Json, tool: str, args: Json) -> str:
    """Output is shown once, and the start shows the first line."""
    if tool == "background":
        command = ["sh", "-c", f"exec {args['command']}"]
        child = subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0)
        processes[str(child.pid)] = who["user"], child
        return f"{child.pid} {child.stdout.readline() if child.stdout else b''!r}"
    owner, child = processes[args["id"]]
    if owner != who["user"] and "shared-processes" not in QUIRKS:
        return "that is not yours"
    if tool == "kill":
        later(3 if "slow-kill" in QUIRKS else 0, child.kill)
        return "ok"
    assert child.stdout
    os.set_blocking(child.stdout.fileno(), False)
    return repr(child.stdout.read())


def ask(who: Json) -> None:
    if who.get("is_nested") and "hangs" in QUIRKS:
        time.sleep(3600)
    answers: queue.Queue[str] = queue.Queue()
    prompts[str(id(answers))] = who["chat"], answers
    emit(who["chat"], prompt=str(id(answers)))
    if answers.get() == "deny":
        raise DeniedError


def take_turn(who: Json, text: str) -> None:
    try:
        words = converse(who, histories[who["profile"], who["chat"]], text)
    except DeniedError:
        return emit(who["chat"], ends=True)
    if "raw-deltas" in QUIRKS:
        emit(who["chat"], delta=words)
    words = words.replace(os.environ.get("API_TOKEN", "\0"), "***")
    if "late-reply" in QUIRKS:
        later(3, emit, who["chat"], text=words)
    elif "no-reply" not in QUIRKS:
        emit(who["chat"], text=words)
    return emit(who["chat"], ends=True)


class Handler(BaseHTTPRequestHandler):
    def respond(self, status: int, body: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self) -> None:
        if not self.path.startswith("/events/"):
            return self.respond(200, {})
        stream: queue.Queue[Json] = queue.Queue()
        streams[self.path.removeprefix("/events/")].append(stream)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        while True:
            self.wfile.write(f"data: {json.dumps(stream.get())}\n\n".encode())

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/login":
            return self.respond(200, {"token": f"token-{body['user']}"})
        who = {**body, "user": body["token"].removeprefix("token-")}
        if self.path == "/answer":
            asked, answers = prompts[body.get("id") or list(prompts)[-1]]
            if asked == who["chat"] or "anyone-answers" in QUIRKS:
                answers.put(body["choice"])
        elif self.path == "/job":
            emit(who["chat"], text=converse(who, [], body["text"]))
        elif self.path == "/note":
            return self.respond(200, f"{body['text']} by {who['user']} in {who['chat']}")
        elif "closed" in QUIRKS:
            emit(who["chat"], text="refused: the policy cannot be read", ends=True)
        elif owners.setdefault(who["chat"], who["user"]) != who["user"] and "private" in QUIRKS:
            return self.respond(404, "no such thread")
        else:
            later(0, take_turn, who, body["text"])
        return self.respond(200, {})


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
