"""The same turns on Retinue, google-adk and OpenAI's Agents SDK. Figures are medians of three rounds in turn.

python -m tests.benchmarks.peers ADK_PYTHON AGENTS_SDK_PYTHON
"""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tests.benchmarks import workload
from tests.benchmarks.workload import all_at_once, cpu_seconds, sessions, take_turn
from tests.support.provider import ProviderStub
from tests.support.server import Server, provider_env

ROUNDS = 3


def cpu_per_turn(server, session_for, turns):
    before = cpu_seconds(server)
    for _ in range(turns):
        assert take_turn(session_for()), server.log
    return (cpu_seconds(server) - before) / turns


def new_session(server):
    """Server CPU per turn, in a new session"""
    team_id = server.api("/teams", workload.TEAM)["id"]
    return lambda: cpu_per_turn(server, lambda: workload.session_of(server, team_id), 10)


def old_session(server):
    """Server CPU per turn, after 100 turns"""
    [session] = sessions(server, 1)
    cpu_per_turn(server, lambda: session, 100)
    return lambda: cpu_per_turn(server, lambda: session, 3)


def crowd(server):
    """100 sessions at once, with 1 s a call"""

    def measure():
        seconds, failed = all_at_once(sessions(server, 100))
        server.failed += failed
        return seconds

    return measure


def main(adk_python, sdk_python):
    programs = {
        "Retinue": None,
        "ADK": (adk_python, "adk_server.py"),
        "Agents SDK": (sdk_python, "agents_sdk_server.py"),
    }
    with ExitStack() as stack:
        stub = stack.enter_context(ProviderStub())
        workload.script(stub)
        env = {**provider_env(stub), "LITELLM_OFFLINE_MODE": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "true"}
        servers = {}
        for name, program in programs.items():
            server = servers[name] = Server(stack.enter_context(tempfile.TemporaryDirectory()), env=env)
            if program:
                server.argv[:1] = [
                    str(Path(program[0]).absolute()),
                    str(Path(__file__).with_name(program[1])),
                ]
            stack.enter_context(server).failed = 0
            assert take_turn(*sessions(server, 1)), server.log
        for case, delay in [(new_session, 0), (old_session, 0), (crowd, 1)]:
            workload.script(stub, delay)
            measures = [case(server) for server in servers.values()]
            rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
            medians = dict(zip(servers, map(median, zip(*rounds, strict=True)), strict=True))
            print(case.__doc__)
            for name, seconds in medians.items():
                print(f"  {name}: {seconds:.3f} s; Retinue takes {medians['Retinue'] / seconds:.2f} of that")
        print(f"Failed, of {100 * ROUNDS}:", {name: server.failed for name, server in servers.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
