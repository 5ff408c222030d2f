"""An ordinary Hermes user plugin: a chat platform, a few tools, a command and a hook."""

import json
from typing import Any

from . import link, tools


def register(ctx: Any) -> None:
    """Hermes calls this once in each of its processes."""
    for name, handler in tools.HANDLERS.items():
        schema = {
            "name": name,
            "description": handler.__doc__,
            "parameters": {"type": "object", "properties": {}},
        }
        ctx.register_tool(name=name, toolset=link.NAME, schema=schema, handler=handler)
    ctx.register_cli_command(
        name=link.NAME,
        help="Call a tool outside any turn",
        setup_fn=lambda parser: parser.add_argument("order", type=json.loads),
        handler_fn=lambda arguments: tools.call_outside_turn(arguments.order),
    )
    ctx.register_hook("subagent_stop", _subagent_stopped)
    ctx.register_platform(
        name=link.NAME,
        label="Scopecheck",
        adapter_factory=_chat_platform,
        check_fn=lambda: True,
        allow_all_env="SCOPECHECK_ALLOW_ALL_USERS",
        standalone_sender_fn=_send_without_gateway,
    )


def _chat_platform(config: Any) -> Any:
    # Only the gateway pays for importing the gateway.
    from .chat import ChatPlatform

    return ChatPlatform(config)


def _subagent_stopped(**_details: Any) -> None:
    link.report("note", id="subagent-stopped")


async def _send_without_gateway(
    _config: Any, chat_id: str, message: str, **_options: Any
) -> dict[str, Any]:
    link.report("message", chat=chat_id, text=message)
    return {"success": True, "message_id": "0"}
