"""The way back to the adapter, which nothing in Hermes masks or stores."""

import json
from http.client import HTTPConnection
from importlib import import_module
from pathlib import Path
from typing import Any

NAME = "scopecheck"
HOST = "127.0.0.1"
PORT = int(Path(__file__).with_name("port").read_text(encoding="ascii"))


def report(kind: str, **fields: Any) -> None:
    """Returns once the adapter has the report, so reports keep their order."""
    body = json.dumps({"report": kind, **fields}, ensure_ascii=False)
    connection = HTTPConnection(HOST, PORT)
    try:
        headers = {"Content-Type": "application/json"}
        connection.request("POST", "/reports", body.encode(errors="replace"), headers)
        connection.getresponse().read()
    finally:
        connection.close()


def hermes(module: str) -> Any:
    """One of Hermes's modules, imported when it is first needed."""
    return import_module(module)
