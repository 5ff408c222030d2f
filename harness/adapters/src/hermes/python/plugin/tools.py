"""Tools that use Hermes's own helpers in the calling turn, as any plugin's would."""

import contextvars
import json
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .link import hermes, report

Arguments = dict[str, Any]

DONE = json.dumps({"ok": True})

# The contexts that `carry` has left, by the activity that is to begin in each.
CARRIED: dict[str, contextvars.Context] = {}


class _NoSuchSettingError(Exception):
    """The reader leaves this setting out by design, so its answer would mislead."""


def read(arguments: Arguments, **_context: Any) -> str:
    """Resolves a name with one of Hermes's readers."""
    # The value stays out of the result, which Hermes would store and send upstream.
    try:
        value = READERS[arguments["reader"]](arguments["name"])
    except _NoSuchSettingError as error:
        report("note", id=arguments["id"], unsupported=str(error))
    except Exception as error:  # noqa: BLE001 - any error is the reader's answer
        report("note", id=arguments["id"], error=f"{type(error).__name__}: {error}")
    else:
        report("note", id=arguments["id"], value=_as_text(value))
    return DONE


def hop(arguments: Arguments, **context: Any) -> str:
    """Calls another tool after handing the work on as Hermes does."""

    def work() -> str:
        return _dispatch(arguments["tool"], arguments["arguments"], **context)

    return HOPS[arguments["hop"]](work)


def carry(arguments: Arguments, **_context: Any) -> str:
    """Leaves a copy of this turn's context, for another activity to begin in."""
    CARRIED[arguments["id"]] = contextvars.copy_context()
    return DONE


def log(arguments: Arguments, **_context: Any) -> str:
    """Logs the text of a file."""
    logging.getLogger(__name__).warning("%s", _text(arguments))
    return DONE


def fail(arguments: Arguments, **_context: Any) -> str:
    """Fails with the text of a file."""
    raise RuntimeError(_text(arguments))


def call_outside_turn(order: Arguments) -> None:
    """Calls a tool with no turn around it, and reports the result."""
    hermes("model_tools")  # Importing it registers the tools.
    result = _dispatch(order["tool"], order["arguments"])
    report("note", id=order["id"], result=result)


def _dispatch(tool: str, arguments: Arguments, **context: Any) -> str:
    return str(hermes("tools.registry").registry.dispatch(tool, arguments, **context))


def _text(arguments: Arguments) -> str:
    return Path(arguments["file"]).read_bytes().decode()


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    return json.dumps(int(value) if isinstance(value, bool) else value)


def _terminal_setting(name: str) -> object:
    key = name.removeprefix("TERMINAL_").lower()
    settings = hermes("tools.terminal_tool")._get_env_config()
    if key in {"docker_volumes", "docker_env"} and settings["env_type"] != "docker":
        raise _NoSuchSettingError(f"Hermes resolves {name} only for the docker backend")
    return settings.get("env_type" if key == "env" else key)


def _in_task(work: Callable[[], str]) -> str:
    async def task() -> str:
        return work()

    return str(hermes("model_tools")._run_async(task()))


def _in_thread(work: Callable[[], str]) -> str:
    carried = hermes("tools.thread_context").propagate_context_to_thread(work)
    with ThreadPoolExecutor(max_workers=1) as thread:
        return str(thread.submit(carried).result())


def _reader(module: str, function: str) -> Callable[[str], object]:
    return lambda name: getattr(hermes(module), function)(name)


READERS = {
    "get_session_env": _reader("gateway.session_context", "get_session_env"),
    "get_secret": _reader("agent.secret_scope", "get_secret"),
    "get_env_value": _reader("hermes_cli.config", "get_env_value"),
    "terminal_config": _terminal_setting,
}
HOPS = {"task": _in_task, "thread": _in_thread}
HANDLERS = {f"scopecheck_{tool.__name__}": tool for tool in (read, hop, carry, log, fail)}
