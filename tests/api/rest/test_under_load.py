"""Work that runs side by side on a real server."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.server import RemoteSession
from tests.support.teams import DONE, agent, call, calls, team

BASKET = """
import time
from agents_app.toolkit import ToolContext

def put_in_basket(item: str, context: ToolContext) -> list[str]:
    before = context.state.get("basket", [])
    time.sleep(0.05)
    context.state["basket"] = [*before, item]
    return context.state["basket"]
"""


def test_no_session_fails_on_a_provider_that_allows_few_calls_at_once(server, provider):
    name, slots = provider.fresh("narrow"), threading.Semaphore(4)

    def reply(request):
        if not slots.acquire(blocking=False):
            return {"status": 429, "text": "Too many calls at once."}
        time.sleep(0.2)
        slots.release()
        return DONE

    provider.scripts[name] = reply
    document = team(agent("clerk"), name=name, model=f"openai/{name}", limits={"model_calls": 1})
    team_id = server.api("/teams", document)["id"]
    crowd = [RemoteSession(server, server.api("/sessions", {"team": team_id})["id"]) for _ in range(24)]
    with ThreadPoolExecutor(len(crowd)) as pool:
        ended = list(pool.map(lambda session: session.say("Go."), crowd))
    assert {(each["status"], each["usage"]["model_calls"]) for each in ended} == {("idle", 1)}


def test_no_write_of_tools_in_one_reply_is_lost(server, provider):
    (server.data_dir / "tools").mkdir(exist_ok=True)
    (server.data_dir / "tools/basket.py").write_text(BASKET)
    name = provider.fresh("basket")
    first = call("set_state", key="basket", value=["bread"])
    provider.scripts[name] = [
        calls(first, *(call("put_in_basket", item=item) for item in ("tea", "milk"))),
        DONE,
    ]
    clerk = agent("clerk", tools=["set_state", "put_in_basket"])
    document = team(
        clerk, tools=[{"name": "put_in_basket", "kind": "python"}], name=name, model=f"openai/{name}"
    )
    assert server.start_session(document).say("Go.")["state"] == {"basket": ["bread", "tea", "milk"]}
