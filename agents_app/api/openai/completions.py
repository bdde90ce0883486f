"""Answering a request for a chat completion, as one object or as a stream of chunks."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import reverse

from agents_app.api import sse
from agents_app.api.openai import errors
from agents_app.api.openai.requests import CompletionRequest
from agents_app.engine.files.references import File
from agents_app.engine.transcript import Reply
from agents_app.models import Session, Team
from agents_app.runtime import conversations, database
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.conversations import Sent

SESSION_HEADER = "Retinue-Session"


async def complete(request: HttpRequest, body: CompletionRequest, key: str | None) -> HttpResponseBase:
    body.check()
    completion = Completion(request, body, await _send(request, body, key))
    response = sse.response(completion.chunks()) if body.stream else await completion.whole()
    response[SESSION_HEADER] = str(completion.sent.session.pk)
    # The message is stored and tools may have run. OpenAI's clients would send it again after any 5xx or 409.
    response["X-Should-Retry"] = "false"
    return response


async def _send(request: HttpRequest, body: CompletionRequest, key: str | None) -> Sent:
    caller, session_id = caller_of(request), request.headers.get(SESSION_HEADER)

    def find() -> tuple[Team, Session | None]:
        team = conversations.find_team(caller, body.model)
        if not session_id:
            return team, None
        return team, conversations.find_session(caller, team, session_id, body.user or "")

    team, session = await database.aread(find)
    history_files, files = await asyncio.to_thread(body.files)
    return await conversations.send(
        caller,
        team,
        body.latest.text,
        session,
        end_user=body.user,
        files=files,
        history=list(body.history()),
        history_files=history_files,
        metadata=body.metadata,
        idempotency_key=key,
    )


class Completion:
    """The reply to a message that has been sent."""

    def __init__(self, request: HttpRequest, body: CompletionRequest, sent: Sent) -> None:
        self.request, self.body, self.sent, self.caller = request, body, sent, caller_of(request)
        self._created = int(time.time())

    async def whole(self) -> HttpResponse:
        try:
            reply = await conversations.wait_for_reply(self.caller, self.sent)
        except Exception as error:
            return errors.handle(self.request, error)
        if reply.outcome == "failed":
            return JsonResponse(_failure(reply), status=502)
        await self._remember(reply, reply.text)
        message = {"role": "assistant", "content": reply.text, "refusal": None}
        choice = _choice(_finish_reason(reply), message=message)
        return JsonResponse(
            self._object("chat.completion", [choice], usage=_usage(reply), retinue=self._outcome(reply))
        )

    async def chunks(self) -> AsyncGenerator[str]:
        """A failure ends the stream with an error object, which OpenAI's clients raise."""
        yield self._chunk([_choice(delta={"role": "assistant", "content": ""})])
        pieces = []
        try:
            async with aclosing(conversations.stream_reply(self.caller, self.sent)) as updates:
                async for update in updates:
                    if isinstance(update, Reply):
                        reply = update
                    else:
                        pieces.append(update)
                        yield self._chunk([_choice(delta={"content": update})])
        except Exception as error:
            yield sse.event(json.dumps(errors.body(*errors.explain(self.request, error))))
            return
        if reply.outcome == "failed":
            yield sse.event(json.dumps(_failure(reply)))
            return
        await self._remember(reply, "".join(pieces))
        yield self._chunk([_choice(_finish_reason(reply), delta={})], retinue=self._outcome(reply))
        if self.body.stream_options and self.body.stream_options.include_usage:
            yield self._chunk([], usage=_usage(reply))
        yield sse.event("[DONE]")

    async def _remember(self, reply: Reply, text: str) -> None:
        """The caller's next request will repeat the conversation as it has it now."""
        if self.request.headers.get(SESSION_HEADER):
            return  # Its earlier messages were never compared with the session's, and may be any others.
        said = [(message.role, message.text) for message in self.body.history()]
        said += [("user", self.body.latest.text), ("assistant", text)]
        await conversations.remember_transcript(self.sent, reply, said)

    def _chunk(self, choices: list[dict[str, Any]], **fields: Any) -> str:
        return sse.event(json.dumps(self._object("chat.completion.chunk", choices, **fields)))

    def _object(self, kind: str, choices: list[dict[str, Any]], **fields: Any) -> dict[str, Any]:
        return {
            "id": f"chatcmpl-{self.sent.session.pk.hex}-{self.sent.seq}",
            "object": kind,
            "created": self._created,
            "model": self.body.model,
            "choices": choices,
            **fields,
        }

    def _outcome(self, reply: Reply) -> dict[str, Any]:
        """So that a program need not read the text to learn that a question or an approval waits."""
        outcome = {"session": str(self.sent.session.pk), "outcome": reply.outcome}
        return {**outcome, "files": list(map(self._link, reply.files))} if reply.files else outcome

    def _link(self, file: File) -> dict[str, Any]:
        """A chat completion has no place for a file, so the caller downloads it with the same token."""
        path = reverse("api:download_file", args=[self.sent.session.pk, file.name], query={"hash": file.hash})
        url = self.request.build_absolute_uri(path)
        return {"name": file.name, "size": file.size, "type": file.type, "url": url}


def _failure(reply: Reply) -> dict[str, Any]:
    return errors.body(502, reply.error or "", code="turn_failed")


def _choice(finish_reason: str | None = None, **content: Any) -> dict[str, Any]:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}


def _finish_reason(reply: Reply) -> str:
    return "length" if reply.messages and reply.messages[-1].truncated else "stop"


def _usage(reply: Reply) -> dict[str, Any]:
    """The tokens of all the model calls that the reply took, those of delegates included."""
    tokens = reply.tokens
    return {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cached},
    }
