"""An assistant that keeps each user's memories in LangGraph's store."""

import os
import uuid

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_config, get_store


def shelf() -> tuple[str, str]:
    """The namespace of the user whose run this is."""
    return str(get_config()["configurable"]["langgraph_auth_user_id"]), "memories"


@tool
async def remember(fact: str) -> str:
    """Keep a fact about the user."""
    await get_store().aput(shelf(), str(uuid.uuid4()), {"fact": fact})
    return "noted"


@tool
async def recall() -> list[str]:
    """List the facts that are known about the user."""
    return [item.value["fact"] for item in await get_store().asearch(shelf(), limit=100)]


graph = create_agent(ChatOpenAI(model=os.environ["MODEL"]), [remember, recall])
