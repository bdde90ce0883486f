"""The benchmark's team on OpenAI's Agents SDK, streaming, with its SQLite session and without tracing.

It runs on a Python of its own: pip install openai-agents==0.28.0 fastapi uvicorn
"""

import asyncio
import os
import sys
import uuid
from pathlib import Path

import uvicorn
from agents import Agent, OpenAIChatCompletionsModel, Runner, SQLiteSession, set_tracing_disabled
from fastapi import FastAPI
from openai import AsyncOpenAI
from pydantic import BaseModel

folder = Path(os.environ["RETINUE_DATA_DIR"])
folder.mkdir(exist_ok=True)
set_tracing_disabled(True)
api, client = FastAPI(), AsyncOpenAI(base_url=os.environ["OPENAI_API_BASE"])
leads, stores, turns = [], {}, {}


class Request(BaseModel):
    request: str


def build(member, aides=()):
    # A delegate streams only if something listens.
    tools = [
        aide.as_tool(aide.name, aide.name, parameters=Request, on_stream=lambda _: None) for aide in aides
    ]
    model = OpenAIChatCompletionsModel(member["model"].removeprefix("openai/"), client)
    return Agent(name=member["name"], instructions=member["description"], model=model, tools=tools)


async def take_turn(session, text):
    try:
        async for _ in Runner.run_streamed(leads[-1], text, session=stores[session]).stream_events():
            pass
    except Exception:
        return "failed"
    return "idle"


@api.get("/healthz")
async def healthz():
    return "ok"


@api.post("/api/v1/teams")
async def save_team(team: dict):
    lead, *aides = team["agents"]
    leads.append(build(lead, map(build, aides)))
    return {"id": 1}


@api.post("/api/v1/sessions")
async def start_session():
    session = uuid.uuid4().hex
    stores[session] = SQLiteSession(session, folder / "sessions.db")
    return {"id": session}


@api.post("/api/v1/sessions/{session}/messages")
async def send(session: str, message: dict):
    turns[session] = asyncio.create_task(take_turn(session, message["text"]))


@api.get("/api/v1/sessions/{session}")
async def settled(session: str, wait: float):
    done, _ = await asyncio.wait([turns[session]], timeout=wait)
    return {"status": turns[session].result() if done else "running"}


if __name__ == "__main__":
    uvicorn.run(api, port=int(sys.argv[sys.argv.index("--port") + 1]), log_level="critical")
