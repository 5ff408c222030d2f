"""An adapter whose runtime runs each command by one shell line, its first argument.

The line gets $command, the profile's $image, $mount and $host, and $secrets: every profile's.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

RUNTIME = {
    "activities": {"chat": {}},
    "modes": ["multiplexed"],
    "spawn_paths": ["foreground"],
    "backends": ["docker", "ssh"],
}
setup, profiles = {}, {}


def spawn(request):
    terminal = profiles[request["activity"]]["terminal"]
    names = {
        "command": request["command"],
        "image": terminal.get("image", ""),
        "mount": "".join(terminal.get("mounts", [])),
        "host": terminal.get("ssh_host", ""),
        "secrets": " ".join(v for p in setup["profiles"] for v in p["env"].values()),
    }
    # The mocks come straight after the stand-ins, so that a miss reaches no real program.
    first, rest = os.environ["PATH"].split(":", 1)
    env = {"PATH": f"{first}:{setup['dir']}:{rest}"}
    script = "".join(f"{name}=${n}; " for n, name in enumerate(names, 1)) + sys.argv[1]
    argv = ["sh", "-ec", script, "sh", *names.values()]
    ran = subprocess.run(argv, env=env, cwd=setup["dir"], input=b"", capture_output=True)
    return {"outcome": "failed" if ran.returncode else "allowed"}


def answer(method, request):
    if method == "initialize":
        return {"protocol": 1, "name": "line", "version": "1", "capabilities": {"runtime": RUNTIME}}
    if method == "spawn":
        return spawn(request)
    if method == "prepare":
        setup.update(request)
        for program in ["docker", "podman", "ssh"]:
            Path(setup["dir"], program).symlink_to("/bin/false")
    if method == "begin":
        (profile,) = (p for p in setup["profiles"] if p["name"] == request["profile"])
        profiles[request["activity"]] = profile
    return {}


for line in sys.stdin:
    call = json.loads(line)
    result = answer(call["method"], call.get("params"))
    print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
