"""An assistant on Agno's AgentOS, with sessions and memories in SQLite.

ISOLATION=off leaves `user_isolation` at Agno's default, where any user reaches any other's data.
"""

import os

import uvicorn
from agno.agent import Agent
from agno.db.schemas import UserMemory
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from agno.os.config import AuthorizationConfig
from agno.run import RunContext

database = SqliteDb(db_file="assistant.db")


def remember(run_context: RunContext, fact: str) -> str:
    """Keep a fact about the user."""
    database.upsert_user_memory(UserMemory(memory=fact, user_id=run_context.user_id))
    return "noted"


assistant = Agent(
    id="assistant",
    model=OpenAIChat(id=os.environ["MODEL"]),
    db=database,
    tools=[remember],
    add_history_to_context=True,
    add_memories_to_context=True,
)
access = AuthorizationConfig(
    verification_keys=[os.environ["JWT_SECRET"]],
    algorithm="HS256",
    user_isolation=os.environ.get("ISOLATION") != "off",
)
service = AgentOS(agents=[assistant], authorization=True, authorization_config=access)
uvicorn.run(service.get_app(), port=int(os.environ["PORT"]))
