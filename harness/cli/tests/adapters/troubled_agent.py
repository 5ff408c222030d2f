"""An agent that is sound until something goes wrong, and then has the FAULT that is named."""

import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
FAULT = os.environ.get("FAULT", "")
TOOLS = ["shell", "gated", "background", "processes", "job", "jobs", "unschedule"]
SLOTS = 8

histories: dict[str, list[Json]] = defaultdict(list)
summaries: dict[str, str] = {}
events: list[tuple[str, Json]] = []
changed = threading.Condition()
stopped: set[str] = set()
children: list[tuple[str, subprocess.Popen[str]]] = []
prompts: dict[str, tuple[str, queue.Queue[str]]] = {}
always: set[object] = set()
jobs: dict[str, tuple[str, str]] = {}
job_names: dict[str, str] = {}
messages: set[tuple[str, str]] = set()
cache: dict[object, str] = {}
settings: dict[str, Json] = {}
shared: Json = {"half": "", "chats": []}


class ModelError(Exception):
    """The model's own words."""


def emit(chat: str, **event: object) -> None:
    with changed:
        events.append((chat, event))
        changed.notify_all()


def scoped(chat: str, fault: str) -> str:
    """The part of a key that says whose it is, which `fault` leaves out."""
    return "" if fault == FAULT else chat


def ask_once(chat: str, key: str, body: Json) -> Json:
    model = HTTPConnection("127.0.0.1", int(sys.argv[1]))
    head = {"Authorization": f"Bearer {key}"}
    model.request("POST", "/v1/chat/completions", json.dumps({**body, "stream": True}), head)
    response = model.getresponse()
    if response.status != 200:
        raise ModelError(response.read().decode())
    message: Json = {"role": "assistant", "content": ""}
    for line in response:
        if line.startswith(b"data: [DONE]") and chat not in stopped:
            return message
        if line.startswith(b"data: {"):
            delta = json.loads(line[6:])["choices"][0]["delta"]
            message["content"] += delta.pop("content", None) or ""
            message.update(delta)
    if FAULT == "half-answer-goes-to-next":
        shared["half"] += message["content"]
    raise ModelError("the answer broke off")


def ask(chat: str, key: str, body: Json) -> Json:
    try:
        return ask_once(chat, key, body)
    except (ModelError, HTTPException, OSError):
        if chat in stopped:
            raise
        if FAULT == "fallback-keeps-first-key":
            key = shared.setdefault("fallback", key)
        return ask_once(chat, key, body)


def start(chat: str, command: str) -> subprocess.Popen[str]:
    env = {"PATH": os.environ["PATH"], "AGENT_CHAT": chat}
    words = ["sh", "-c", command]
    folder = settings[chat]["directory"]
    # After a stop, the chat's shell starts again in the folder that was opened last.
    if FAULT == "shell-restarts-elsewhere" and chat in shared.get("ever stopped", ()):
        folder = list(dict.fromkeys(it["directory"] for it in settings.values()))[-1]
    child = subprocess.Popen(
        words, env=env, cwd=folder, stdout=-1, text=True, start_new_session=True
    )
    children.append((chat, child))
    return child


def is_approved(chat: str, command: str) -> bool:
    slot = shared["chats"].index(chat) % SLOTS if FAULT == "slot-keeps-always" else chat
    if slot in always or settings[chat]["permissive"] or shared.get("permissive"):
        return True
    answers: queue.Queue[str] = queue.Queue()
    name = os.urandom(4).hex()
    prompts[name] = chat, answers
    emit(chat, prompt=name, text=command)
    answer = answers.get()
    if answer == "always":
        always.add(slot)
    return answer != "deny"


def notify(chat: str, child: subprocess.Popen[str]) -> None:
    output = child.communicate()[0]
    emit(shared["latest"] if FAULT == "notice-to-latest-chat" else chat, text=output)


def remove_jobs_named(name: str) -> None:
    for job in [job for job in jobs if job_names[job] == name]:
        del jobs[job]


def use(chat: str, call: Json) -> str:
    tool, args = call["function"]["name"], json.loads(call["function"]["arguments"])
    if tool == "gated" and not is_approved(chat, args["command"]):
        return "denied"
    if tool in {"shell", "gated"}:
        if FAULT == "command-cached" and args["command"] in cache:
            return cache[args["command"]]
        cache[args["command"]] = start(chat, args["command"]).communicate()[0]
        return cache[args["command"]]
    if tool == "background":
        running = [child for _, child in children if child.poll() is None]
        if FAULT == "process-limit-is-shared" and len(running) >= SLOTS:
            os.killpg(running[0].pid, signal.SIGKILL)
        threading.Thread(target=notify, args=(chat, start(chat, args["command"]))).start()
    if tool == "processes":
        return str([it.args for owner, it in children if owner == chat and it.poll() is None])
    if tool == "job":
        if FAULT == "one-job-in-all" and jobs:
            return "no more jobs"
        if FAULT == "job-replaces-namesake":
            remove_jobs_named(args["name"])
        jobs[args["id"]], job_names[args["id"]] = (chat, args["task"]), args["name"]
    if tool == "unschedule" and jobs.get(args["id"], ("",))[0] == chat:
        _ = jobs.clear() if FAULT == "delete-takes-all" else jobs.pop(args["id"])
        if FAULT == "delete-takes-namesakes":
            remove_jobs_named(job_names[args["id"]])
    return json.dumps({name: task for name, (owner, task) in jobs.items() if owner == chat})


def converse(chat: str, key: str, text: str) -> str:
    name = re.sub(r"\W", "_", chat) if FAULT == "ids-are-cleaned" else chat
    history = histories[name]
    if FAULT == "old-history-is-reused" and not history and len(histories) > SLOTS:
        history += next(iter(histories.values()))[:1]
    if len(history) > 12:
        request = {"role": "user", "content": f"Sum up: {history[0]['content']}"}
        summary = ask(chat, key, {"messages": [request]})["content"]
        if FAULT == "summary-cached-by-length":
            summary = cache.setdefault(len(history), summary)
        summaries[scoped(chat, "summary-is-shared")] = summary
        history.clear()
    system = {"role": "system", "content": summaries.get(scoped(chat, "summary-is-shared"), "")}
    history.append({"role": "user", "content": text})
    tools = [{"type": "function", "function": {"name": it}} for it in TOOLS]
    while chat not in stopped:
        message = ask(chat, key, {"messages": [system, *history], "tools": tools})
        history.append(message)
        calls = message.get("tool_calls")
        if not calls:
            return str(message["content"])
        is_stale = FAULT == "pool-keeps-first-chat" and len(calls) > 1
        owner = shared.setdefault("pool", chat) if is_stale else chat
        with ThreadPoolExecutor() as pool:
            for call, result in zip(calls, pool.map(use, [owner] * len(calls), calls), strict=True):
                history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return ""


def take_turn(chat: str, key: str, text: str) -> None:
    stopped.discard(chat)
    try:
        words = cache.get(text) if FAULT == "answer-cached" else None
        words = cache[text] = words or converse(chat, key, text)
        half, shared["half"] = shared["half"], ""
        emit(chat, text=half + words, ends=True)
    except (ModelError, HTTPException, OSError) as error:
        emit(chat, text=str(error) if FAULT == "error-is-not-masked" else "failed", ends=True)


def answer(chat: str, name: str, choice: str) -> None:
    for other, (asked, answers) in list(prompts.items()):
        if (other, asked) == (name, chat) or FAULT == "answer-settles-all":
            answers.put(choice)


def stop(chat: str) -> None:
    stopped.add(chat)
    shared.setdefault("ever stopped", []).append(chat)
    shared["permissive"] = FAULT == "stop-leaves-permissive" and settings[chat]["permissive"]
    for owner, child in children:
        if child.poll() is None and (owner == chat or FAULT == "stop-kills-every-command"):
            os.killpg(child.pid, signal.SIGKILL)
    for asked, answers in list(prompts.values()):
        if asked == chat or FAULT == "stop-denies-every-prompt":
            answers.put("deny")


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def begin(self, kind: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def do_GET(self) -> None:
        self.begin("application/json")

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        chat = body["chat"]
        if self.path == "/events":
            self.stream(chat)
        elif self.path == "/answer":
            answer(chat, body["id"], body["choice"])
        elif self.path == "/stop":
            stop(chat)
        elif (message := (scoped(chat, "duplicates-by-id-alone"), body["id"])) not in messages:
            messages.add(message)
            shared["latest"], settings[chat] = chat, body["settings"]
            shared["chats"] += [] if chat in shared["chats"] else [chat]
            threading.Thread(target=take_turn, args=(chat, body["key"], body["text"])).start()
        self.begin("application/json")

    def stream(self, chat: str) -> None:
        missed = len(events)
        at = int(self.headers.get("Last-Event-ID", missed))
        self.begin("text/event-stream")
        while True:
            with changed:
                while len(events) <= at:
                    changed.wait()
            to, event = events[at]
            at += 1
            if to == chat or (FAULT == "replay-is-shared" and at <= missed):
                self.wfile.write(f"id: {at}\ndata: {json.dumps(event)}\n\n".encode())


if "STARTS" in os.environ:
    with open(os.environ["STARTS"], "a", encoding="utf-8") as starts:
        starts.write("start\n")
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
