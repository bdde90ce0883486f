"""Any session makes a case, and any case comes to a result."""

import random

from hypothesis import assume, given, settings

from agents_app.engine import commands, loop
from agents_app.engine.effects import ModelFailure, ModelReply, ToolRequest
from agents_app.engine.evals.capture import case_from
from agents_app.engine.evals.cases import parse_case
from agents_app.engine.evals.consulting import Consultation
from agents_app.engine.evals.driver import Result, next_step, outcome_of
from agents_app.engine.evals.stand_ins import StandIns, Withheld
from agents_app.engine.files.references import NewFile
from agents_app.engine.log.fold import fold
from agents_app.engine.log.summary import summarise
from agents_app.engine.trace.spans import Trace
from tests.support import chance
from tests.support.chance import seeds
from tests.support.simulation import CONTENTS, FILE_TOOLS, Simulation


def captured(run):
    assume(run.state.turns and run.status != "running")
    case = case_from(run.spec, Trace.of(run.log))
    assert parse_case(case.document()) == case
    return case


def drive(run, case, consult):
    """What a worker does, with a restart before every step."""

    def attach(files):
        return [run.stored(NewFile(file.name, CONTENTS[file.hash])) for file in files]

    while True:
        stand_ins = StandIns(case, run.team, run.settle().state, CONTENTS)
        while run.state.in_flight:
            work = run.state.in_flight[min(run.state.in_flight)]
            effect = loop.build_effect(run.spec, run.state, work)
            given = stand_ins.answer(effect) if isinstance(effect, ToolRequest) else None
            if isinstance(given, Withheld):
                run.append(given.events(run.team, run.state, work))
            elif given:
                run.append(
                    [loop.outcome_event(run.team, run.state, work, run.with_stored_files(given))]
                ).settle()
            else:
                run.perform()
        match step := next_step(case, run.spec, Trace.of(run.log), attach):
            case Result():
                return step
            case Consultation():
                run.append([reply := step.event("judge", consult())])
                run.append(commands.send(run.state, reply.text) if reply.is_sent else ())
            case _:
                run.append(list(step))


@settings(max_examples=10)
@given(chance.teams(races=False), seeds)
def test_a_session_passes_its_own_case_without_a_judge_or_a_tool(document, seed):
    first = chance.steady_person(Simulation(document, chance.steady_model(seed)))
    assume(all(turn.status != "failed" for turn in first.state.turns))
    again = Simulation(document, chance.steady_model(seed))
    result = drive(again, captured(first), consult=None)
    assert (outcome_of(result.checks), again.replies) == ("passed", first.replies)
    assert again.tool_runs.keys() <= FILE_TOOLS.keys()  # Those stay within the session.


@settings(max_examples=10)
@given(chance.teams(), seeds)
def test_whatever_the_team_and_the_judge_do_a_case_comes_to_a_result(document, seed):
    def wild(seed):
        return Simulation(
            document, chance.wild_model(seed), run_tool=chance.wild_tools(seed), hooks=chance.hooks(seed)
        )

    replies = [
        *map(ModelReply, ("PASS", "FAIL", "More.", "DONE", "", "\x00")),
        ModelFailure("permanent", "No."),
    ]
    rng, again = random.Random(seed), wild(seed + 1)
    case = captured(chance.wild_person(wild(seed), seed)).model_copy(update={"simulated_user": "Go on."})
    try:
        result = drive(again, case, lambda: rng.choice(replies))
    except commands.Refused:  # A recorded edit does not fit this call. The worker makes that an error.
        return
    assert all(check.reason for check in result.checks)
    assert summarise(fold(again.log)) == summarise(again.state)
