"""Who may see what. LangGraph accepts every request for which there is no handler here.

ACCESS chooses the set-up: `login` has authentication alone, `threads` also guards threads, and
`owner`, the default, guards everything.
"""

import os
from typing import Any

import jwt
from langgraph_sdk import Auth

ACCESS = os.environ.get("ACCESS") or "owner"
auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None) -> dict[str, Any]:
    token = (authorization or "").removeprefix("Bearer ")
    try:
        user = jwt.decode(token, os.environ["JWT_SECRET"], algorithms=["HS256"])["sub"]
    except jwt.InvalidTokenError as error:
        raise Auth.exceptions.HTTPException(status_code=401, detail="sign in first") from error
    # All that is returned here is stored with each run, so a token does not belong in it.
    return {"identity": user} if ACCESS == "owner" else {"identity": user, "token": token}


async def only_own(ctx: Auth.types.AuthContext, value: dict[str, Any]) -> dict[str, str]:
    """Marks what a user makes as theirs, and filters what they ask for by that mark."""
    owner = {"owner": ctx.user.identity}
    if value.get("metadata") is None:
        value["metadata"] = {}
    value["metadata"].update(owner)
    return owner


async def only_own_namespace(ctx: Auth.types.AuthContext, value: dict[str, Any]) -> None:
    """The store has no metadata to filter by, so each namespace starts with its user."""
    namespace = tuple(value.get("namespace") or ())
    if namespace[:1] != (ctx.user.identity,):
        value["namespace"] = (ctx.user.identity, *namespace)


if ACCESS == "threads":
    auth.on.threads(only_own)
elif ACCESS == "owner":
    auth.on(only_own)
    auth.on.store(only_own_namespace)
