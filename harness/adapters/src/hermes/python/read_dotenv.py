"""Runs Hermes's `.env` readers: one JSON request a line, and one answer a line.

The argument, if there is one, is a checkout of Hermes.
"""

import json
import os
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

MODULES = {
    "load_hermes_dotenv": "hermes_cli.env_loader",
    "load_env": "hermes_cli.config",
    "load_env_file": "agent.secret_scope",
}


def main() -> None:
    sys.path[:0] = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What Hermes prints is no answer.
    with tempfile.TemporaryDirectory() as home:
        os.environ["HERMES_HOME"] = os.environ["HERMES_MANAGED_DIR"] = f"{home}/empty"
        for line in sys.stdin.buffer:
            request = json.loads(line)
            function = request["reader"]
            reader = getattr(import_module(MODULES[function]), function)
            # A reader may rewrite its file, fill a cache or change the environment,
            # so each call gets a copy of the file and of this process.
            copy = Path(shutil.copyfile(request["path"], f"{home}/.env"))
            if os.fork() == 0:
                answer = json.dumps(attempt(reader, copy), ensure_ascii=False)
                answers.write(answer.encode(errors="replace") + b"\n")
                answers.flush()
                os._exit(0)
            if os.wait()[1] != 0:
                sys.exit(f"{function} crashed")


def attempt(reader: Any, file: Path) -> dict[str, object]:
    os.environ["HERMES_HOME"] = str(file.parent)
    try:
        return {"values": read(reader, file)}
    except Exception as error:  # noqa: BLE001 - any error is the reader's answer
        return {"rejected": f"{type(error).__name__}: {error}"}


def read(reader: Any, file: Path) -> dict[str, str]:
    if reader.__name__ == "load_env":
        return dict(reader())
    if reader.__name__ == "load_env_file":
        return dict(reader(file))
    # This one answers by setting variables, perhaps to the values that they had. Some releases
    # set defaults too, which are whatever it sets with no file and the file does not name.
    names: list[str] = []

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.putenv":
            names.append(os.fsdecode(arguments[0]))

    sys.addaudithook(note)
    text = file.read_bytes()
    file.unlink()
    reader(hermes_home=file.parent)
    defaults = {name for name in names if name.encode() not in text}
    names.clear()
    file.write_bytes(text)
    reader(hermes_home=file.parent)
    return {name: os.environ[name] for name in names if name in os.environ.keys() - defaults}


if __name__ == "__main__":
    main()
