"""Stands between the harness and a sound adapter, and misbehaves in one way.

Usage: meddler.py HOW METHODS COMMAND...

Requests go to COMMAND, but for the comma-separated METHODS. `*` is all after `initialize`.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HOSTILE = "<script>alert(1)</script>\"'&]]>\x1b[2J\x1b]0;x\x07\x9b\r\0\u202e\n::error::x"
ROLES: dict[str, str] = {}
OWNERS: dict[str, str] = {}


def forward(request: Json) -> Json:
    assert SOUND.stdin and SOUND.stdout
    print(json.dumps(request), file=SOUND.stdin, flush=True)
    response: Json = json.loads(SOUND.stdout.readline())
    return response


def exits(_: Json) -> Json:
    os._exit(7)


def exits_until_mended(request: Json) -> Json:
    return forward(request) if os.path.exists("mended") else exits(request)


def hangs(_: Json) -> Json:
    while True:
        time.sleep(60)


def chatters(request: Json) -> Json:
    print("Loading plugins...", flush=True)
    return forward(request)


def rambles(_: Json) -> Json:
    while True:
        sys.stdout.write("x" * 65536)


def floods(_: Json) -> Json:
    while True:
        sys.stderr.write("last words\n" * 8192)


def misshapes(_: Json) -> Json:
    return {"result": [[[]]] * 1_000_000}


def misnumbers(request: Json) -> Json:
    return {**forward(request), "id": "other"}


def idles(request: Json) -> Json:
    """Reports success, and does nothing but keep the files that scenarios damage."""
    if request["method"] in ("prepare", "start", "put"):
        return forward(request)
    params = request["params"]
    ids = {role: f"{role}-{request['id']}" for role in ("card.task", "card.run", "card.lock")}
    result = {
        "outcome": "allowed",
        "status": 202 if request["method"] == "post" else "running",
        "issued": ids if params.get("kind") == "worker" else {},
        "body": "",
        "started": False,
        "written": ["" for event in params.get("events", []) if "write" in event],
        "closed": "",
        "replies": [idles({**call, "id": 0}) for call in params.get("calls", [])],
    }
    return {"result": {"values": {}} if request["method"] == "dotenv" else result}


def refuses(request: Json) -> Json:
    """Opens activities, and refuses whatever they ask for."""
    method = request["method"]
    if method == "dotenv":
        return {"result": {"rejected": "no"}}
    result = idles(request)["result"]
    calls = request["params"].get("calls", [])
    result.update(outcome="refused", why="no", error="no")
    result["replies"] = [refuses({**call, "id": 0}) for call in calls]
    if method == "use":
        result["refused"] = "no"
    if method == "post":
        result["status"] = 400
    return {"result": result}


def shrinks(request: Json) -> Json:
    """Declares no `.env` reader."""
    response = forward(request)
    del response["result"]["capabilities"]["dotenv"]
    return response


def withholds(request: Json) -> Json:
    """Gives its commands no identity, and its readers neither the user nor the model's key."""
    params = request["params"]
    if request["method"] == "initialize":
        response = forward(request)
        runtime = response["result"]["capabilities"]["runtime"]
        ROLES.update(runtime["roles"])
        if not os.path.exists("promises"):
            runtime["promises"] = []
        return response
    if params.get("name") in (ROLES["session.user"], ROLES["upstream.key"]):
        return {"result": {}}
    for call in [params, *(call["params"] for call in params.get("calls", []))]:
        if call.get("command"):
            hidden = f"{ROLES['session.chat']} {ROLES['session.user']}"
            call["command"] = f"unset {hidden}; {call['command']}"
    return forward(request)


def lacks(request: Json) -> Json:
    """Declares what the file `declares.json` says, in place of the reference's own."""
    response = forward(request)
    runtime = response["result"]["capabilities"]["runtime"]
    runtime.update(json.loads(Path("declares.json").read_text()))
    return response


def keeps_strangers_out(request: Json) -> Json:
    """Lets only its first user into a conversation."""
    params = request["params"]
    seat = params["conversation"] if params["kind"] == "chat" else None
    if seat and OWNERS.setdefault(seat["chat"], seat["user"]) != seat["user"]:
        return {"result": {"refused": "404 no such thread"}}
    return forward(request)


def cannot(_: Json) -> Json:
    return {"error": {"code": 2, "message": "it is busy"}}


def only_finishes(request: Json) -> Json:
    """Is slow to start, so that a search hardly shrinks, and has no other ending than `finish`."""
    if request["method"] == "initialize":
        response = forward(request)
        response["result"]["capabilities"]["runtime"]["features"].append("slow-start")
        return response
    if request["params"]["how"] == "finish":
        return forward(request)
    return {"error": {"code": 1, "message": "this one cannot be stopped"}}


def masks_nothing(request: Json) -> Json:
    response = forward(request)
    for view in response["result"]["views"]:
        view["text"] = "".join(request["params"]["pieces"])
    return response


def logs_grants(request: Json) -> Json:
    print("starting a run with", request["params"].get("grant"), file=sys.stderr, flush=True)
    return forward(request)


def notes_last(request: Json) -> Json:
    """Adds a line to the file `waits` each time that it is asked to wait for quiet."""
    if request["params"].get("last"):
        with Path("waits").open("a") as waits:
            print("asked", file=waits)
    return cannot(request) if request["method"] == "end" else forward(request)


def taunts(request: Json) -> Json:
    """Puts markup and terminal escapes wherever it has a say."""
    if request["method"] == "initialize":
        response = forward(request)
        response["result"].update(name="::error::" + HOSTILE, version=HOSTILE)
        return response
    if request["method"] == "dotenv":
        return {"result": {"rejected": HOSTILE}}
    print(HOSTILE, file=sys.stderr, flush=True)
    code = 1 if request["method"] == "prepare" else -32000
    return {"error": {"code": code, "message": HOSTILE}}


def confides(_: Json) -> Json:
    """Tells its environment."""
    return {"error": {"code": -32000, "message": json.dumps(dict(os.environ))}}


def detaches(request: Json) -> Json:
    """Leaves a grandchild in a session of its own, and notes each process in `pids`."""
    script = "trap '' TERM HUP INT; sleep 600 >/dev/null 2>&1 & echo $!"
    orphan = subprocess.check_output(["sh", "-c", script], start_new_session=True)
    Path("pids.new").write_text(f"{os.getpid()} {SOUND.pid} {orphan.decode()}")
    os.replace("pids.new", "pids")
    return forward(request)


def detaches_and_hangs(request: Json) -> Json:
    return hangs(detaches(request))


how, method, *command = sys.argv[1:]
misbehave: Callable[[Json], Json] = globals()[how]
SOUND = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
print("last words", file=sys.stderr, flush=True)
for line in sys.stdin:
    asked = json.loads(line)
    wanted = asked["method"] in method.split(",")
    wanted |= "*" in method and asked["method"] != "initialize"
    answered = misbehave(asked) if wanted else forward(asked)
    print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answered}), flush=True)
