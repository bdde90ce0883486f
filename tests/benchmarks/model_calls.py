"""Processor time for a streamed model call in each format, read beneath LiteLLM and through it."""

import asyncio
import multiprocessing
import time
from contextlib import nullcontext
from statistics import median

from agents_app.adapters.llm import client
from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.engine.effects import ModelRequest, UserMessage
from tests.support.provider_formats import FORMATS, KEY, only_litellm
from tests.support.teams import say

CALLS, ROUNDS = 20, 5
REQUEST = ModelRequest("lead", "any", "Be brief.", (UserMessage("Hello.", 1),), ())


def serve(name, pipe):
    """In a process of its own, so that its time is not counted."""
    with FORMATS[name][0]() as stub:
        pipe.send(stub.url)
        while chunks := pipe.recv():
            answer = say("".join(f"{n:03} " for n in range(chunks)), chunks=chunks)
            stub.scripts["*"] = lambda body, answer=answer: answer
            pipe.send("ready")


async def milliseconds(endpoint, is_direct):
    with nullcontext() if is_direct else only_litellm():
        began = time.process_time()
        for _ in range(CALLS):
            assert (await client.call(endpoint, REQUEST, lambda *_: None)).text
        return (time.process_time() - began) / CALLS * 1000


async def main():
    for name in ("openai", "anthropic", "gemini"):
        pipe, far_end = multiprocessing.Pipe()
        multiprocessing.get_context("spawn").Process(target=serve, args=[name, far_end], daemon=True).start()
        endpoint = Endpoint(FORMATS[name][1], pipe.recv(), KEY)
        for chunks in (50, 500):
            pipe.send(chunks)
            pipe.recv()
            rounds = [[await milliseconds(endpoint, way) for way in (True, False)] for _ in range(ROUNDS)]
            direct, through = map(median, zip(*rounds, strict=True))
            print(
                f"{name}, {chunks} chunks: {direct:.0f} ms, and {through:.0f} ms through LiteLLM", flush=True
            )
        pipe.send(0)


if __name__ == "__main__":
    asyncio.run(main())
