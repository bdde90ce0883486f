"""A real A2A server, made with the official SDK. The first word of a task's request picks what it does.

    book    asks for a date, then for a seat, and books
    hold    reports that it searches, and waits for `release`
    fail    fails, quoting the credentials that it was shown
    data    returns structured data
    mutter  says its answer as progress, and completes without a word
    chat    answers with a bare message and no task
    script  awaits `script(task)`, with the task's TaskUpdater

Anything else is echoed, in pieces. Each of `VARIANTS` is served under its name. The card of `rooted` is at
the root of the domain.
"""

import asyncio
import socket
import threading

import uvicorn
from a2a import types
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount

from tests.support.programs import until

KEY = "a2a-secret-0123456789"
VARIANTS = ("streaming", "polled", "rest", "locked", "elsewhere", "earlier", "rooted")


class Desk(AgentExecutor):
    def __init__(self):
        self.heard, self.cancelled, self.release = [], [], threading.Event()
        self.parts = []  # of each message

    async def execute(self, context, event_queue):
        text = context.get_user_input()
        self.heard.append((context.task_id, context.context_id, text))
        self.parts.append(list(context.message.parts))
        said = [words for task, _, words in self.heard if task == context.task_id]
        order = said[0].split()[0]
        if order == "chat":
            return await event_queue.enqueue_event(new_text_message("Hello.", context_id=context.context_id))
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)

        def message(words):
            return task.new_agent_message([new_text_part(words)])

        if order == "script":
            return await self.script(task)
        await task.start_work(message("Searching the timetable."))
        if order == "book" and len(said) < 3:
            return await task.requires_input(message(["Which date?", "Which seat?"][len(said) - 1]))
        if order == "fail":
            shown = context.call_context.state["headers"].get("authorization")
            return await task.failed(message(f"No trains for {shown}."))
        while order == "hold" and not self.release.is_set():  # noqa: ASYNC110  (another thread sets it)
            await asyncio.sleep(0.02)
        if order == "mutter":
            await task.start_work(message("Platform 4."))
        elif order == "data":
            await task.add_artifact([new_data_part({"seats": 2})])
        else:
            await task.add_artifact([new_text_part("Done: ")], "answer")
            await task.add_artifact([new_text_part(" / ".join(said))], "answer", append=True)
        return await task.complete()

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


class A2aServer(Desk):
    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self._at_root = []
        mounts = [Mount(f"/{name}", routes=self._routes(name)) for name in VARIANTS]
        self._app = Starlette(routes=[*mounts, *self._at_root])
        config = uvicorn.Config(
            self._guarded, interface="asgi3", lifespan="off", log_config=None, timeout_graceful_shutdown=1
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        until(lambda: self._server.started, 30)
        return self

    def __exit__(self, *error):
        self.release.set()
        self._server.should_exit = True
        self._thread.join(10)

    def url(self, variant="streaming"):
        return f"http://127.0.0.1:{self.port}/{variant}"

    def tasks_about(self, word):
        return list(dict.fromkeys(task for task, _, text in self.heard if word in text))

    def _routes(self, name):
        address = self.url(name).replace("127.0.0.1", "localhost") if name == "elsewhere" else self.url(name)
        interface = types.AgentInterface(
            url=f"{address}/rpc", protocol_binding="HTTP+JSON" if name == "rest" else "JSONRPC"
        )
        interface.protocol_version = "0.2.6" if name == "earlier" else "1.0"
        card = types.AgentCard(
            name="Rail desk",
            description="Books trains.",
            version="1",
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
            skills=[types.AgentSkill(id="book", name="Booking", description="Books a seat.", tags=["rail"])],
            supported_interfaces=[interface],
            capabilities=types.AgentCapabilities(streaming=name != "polled"),
        )
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        if name == "earlier":
            cards = create_agent_card_routes(card, card_url="/.well-known/agent.json")
            return [*cards, *create_jsonrpc_routes(handler, "/rpc")]
        if name == "rooted":
            self._at_root += create_agent_card_routes(card)
            return create_jsonrpc_routes(handler, "/rpc")
        if name == "rest":
            return [*create_agent_card_routes(card), *create_rest_routes(handler, path_prefix="/rpc")]
        return [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")]

    async def _guarded(self, scope, receive, send):
        is_let_in = (b"authorization", f"Bearer {KEY}".encode()) in scope["headers"]
        is_locked = scope["path"].startswith("/locked") and not is_let_in
        await (Response(status_code=401) if is_locked else self._app)(scope, receive, send)
