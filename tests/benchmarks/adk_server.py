"""The benchmark's team on google-adk, streaming, with its SQLite store, behind the routes that it needs.

It runs on a Python of its own: pip install "google-adk[db]==2.17.1" litellm aiosqlite
"""

import asyncio
import os
import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import Runner
from google.adk.sessions import DatabaseSessionService
from google.genai.types import Content, Part

folder = Path(os.environ["RETINUE_DATA_DIR"])
folder.mkdir(exist_ok=True)
store = DatabaseSessionService(f"sqlite+aiosqlite:///{folder / 'sessions.db'}")
api, runners, turns = FastAPI(), [], {}


def build(member, sub_agents=()):
    alone = member.get("mode") == "single_turn"
    return LlmAgent(
        name=member["name"],
        description=member["description"],
        model=LiteLlm(member["model"]),
        sub_agents=list(sub_agents),
        disallow_transfer_to_parent=alone,
        disallow_transfer_to_peers=alone,
        **({"mode": "single_turn"} if alone else {}),
    )


async def take_turn(session, text):
    stream = runners[-1].run_async(
        user_id="person",
        session_id=session,
        new_message=Content(role="user", parts=[Part(text=text)]),
        run_config=RunConfig(streaming_mode=StreamingMode.SSE),
    )
    try:
        errors = [event async for event in stream if event.error_message]
    except Exception:
        return "failed"
    return "failed" if errors else "idle"


@api.get("/healthz")
async def healthz():
    return "ok"


@api.post("/api/v1/teams")
async def save_team(team: dict):
    lead, *aides = team["agents"]
    runners.append(Runner(app_name="bench", agent=build(lead, map(build, aides)), session_service=store))
    return {"id": 1}


@api.post("/api/v1/sessions")
async def start_session():
    return {"id": (await store.create_session(app_name="bench", user_id="person")).id}


@api.post("/api/v1/sessions/{session}/messages")
async def send(session: str, message: dict):
    turns[session] = asyncio.create_task(take_turn(session, message["text"]))


@api.get("/api/v1/sessions/{session}")
async def settled(session: str, wait: float):
    done, _ = await asyncio.wait([turns[session]], timeout=wait)
    return {"status": turns[session].result() if done else "running"}


if __name__ == "__main__":
    uvicorn.run(api, port=int(sys.argv[sys.argv.index("--port") + 1]), log_level="critical")
