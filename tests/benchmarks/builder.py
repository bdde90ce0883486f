"""How long the builder takes to redraw after an edit.

    python -m tests.benchmarks.builder [--edits 15]

It runs `retinue serve` on SQLite in a scratch folder, and edits the team in Chromium as a user would.
"""

import argparse
import statistics
import tempfile

from tests.support.browser import chromium, tab
from tests.support.server import Server
from tests.support.teams import agent, team, tool, workflow

TARGETS_MS = {20: 150, 200: 600}
START_UP_MS = 15_000
INSTRUCTION = "Read {session.message}, look up what it needs, and answer in a few sentences. " * 5

# Both times start when the request is sent, and so leave out the pause that autosave waits for after a key.
TIMED = """async (act) => {
  const send = window.fetch, times = {};
  window.fetch = async (...request) => {
    times.sent ??= performance.now();
    const response = await send(...request);
    await response.clone().text();
    times.answered = performance.now();
    return response;
  };
  const swapped = new Promise((done) => document.addEventListener("htmx:finally:swap", done, { once: true }));
  act();
  await swapped;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  window.fetch = send;
  return [times.answered - times.sent, performance.now() - times.sent];
}"""
EDITS = {
    "rename an agent": """() => {
      const box = document.querySelector("#editor [name=name]");
      box.value += "x";
      box.dispatchEvent(new Event("input", { bubbles: true }));
    }""",
    "move a step": """() => document.querySelector("#up:enabled, #down:enabled").click()""",
}


def large_team(size):
    """A sequence of loops, in each of which a writer with a delegate takes turns with a critic."""
    agents = []
    for n in range((size - 1) // 4):
        agents += [
            workflow(f"loop_{n}", "loop", f"writer_{n}", f"critic_{n}", max_iterations=3),
            agent(f"writer_{n}", instruction=INSTRUCTION, sub_agents=[f"scout_{n}"], output_key=f"draft_{n}"),
            agent(f"critic_{n}", instruction=f"Judge {{draft_{n}}}.", tools=["exit_loop"]),
            agent(f"scout_{n}", "single_turn", instruction=INSTRUCTION, tools=["look"]),
        ]
    last = [agent(f"step_{n}", instruction=INSTRUCTION) for n in range(size - 1 - len(agents))]
    root = workflow("flow", "sequential", *(each["name"] for each in [*agents[::4], *last]))
    return team(root, *agents, *last, tools=[tool("look")], name=f"{size} agents", model="openai/any")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=15)
    count = parser.parse_args().edits
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, env={"OPENAI_API_KEY": "unused"}) as server,
        chromium() as browser,
        tab(browser, server.url) as page,
    ):
        # The server imports LiteLLM in the background as it starts, which would slow the first edits.
        page.wait_for_timeout(START_UP_MS)
        for size, target in TARGETS_MS.items():
            page.goto(f"/teams/{server.api('/teams', large_team(size))['id']}/")
            page.goto(page.locator("[data-agent=critic_0]").get_attribute("href"))
            print(f"{size} agents, with a target of {target} ms")
            for name, edit in EDITS.items():
                times = [page.evaluate(f"({TIMED})({edit})") for _ in range(count + 1)][1:]
                answered, drawn = (statistics.median(column) for column in zip(*times, strict=True))
                print(f"  {name:16} answered in {answered:4.0f} ms, drawn in {drawn:4.0f} ms")


if __name__ == "__main__":
    main()
