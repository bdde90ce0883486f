"""The same turns on Retinue and on google-adk, in one run. Figures are medians of three alternating rounds.

python -m tests.benchmarks.beside_adk ADK_PYTHON
"""

import sys
import tempfile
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


def main(adk_python):
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other, ProviderStub() as stub:
        env = {**provider_env(stub), "LITELLM_OFFLINE_MODE": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "true"}
        ours, adk = Server(one, env=env), Server(other, env=env)
        adk.argv[:1] = [str(Path(adk_python).absolute()), str(Path(__file__).with_name("adk_server.py"))]
        with ours, adk:
            workload.script(stub)
            for server in (ours, adk):
                server.failed = 0
                assert take_turn(*sessions(server, 1)), server.log
            for case, delay, target in [(new_session, 0, 0.7), (old_session, 0, 0.4), (crowd, 1, 0.7)]:
                workload.script(stub, delay)
                measures = [case(ours), case(adk)]
                rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
                mine, theirs = map(median, zip(*rounds, strict=True))
                ratio = f"{mine / theirs:.2f} of ADK (target {target})"
                print(f"{case.__doc__}: {mine:.3f} s, ADK {theirs:.3f} s, {ratio}", flush=True)
            print(f"Failed, of {100 * ROUNDS} in the crowds: {ours.failed}, ADK {adk.failed}")


if __name__ == "__main__":
    main(*sys.argv[1:])
