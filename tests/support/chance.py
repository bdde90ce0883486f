"""Random teams, and models and people to run them with."""

import random

from hypothesis import strategies as st

from agents_app.engine import commands
from agents_app.engine.effects import HookResult, ModelFailure, ModelReply, ModelTraits, RawCall, ToolResult
from agents_app.engine.files.references import NewFile
from agents_app.engine.log.events import MessageImported
from tests.support.documents import png
from tests.support.simulation import texts
from tests.support.skills import carry, files
from tests.support.teams import agent, call, calls, say, schema, team, tool

TOOLS = [
    tool("look", schema(item="string")),
    tool("add_to_basket", schema(item="string")),
    tool("pay", schema(item="string"), idempotent=False),
    tool(
        "sign",
        schema(item="string", asked="string"),
        bind={"asked": "{session.message}"},
        idempotent=False,
        require_confirmation=True,
    ),
]
TOPICS = [["owls", "bats"], ["owls", {"name": "bats"}, "owls"], []]
SCORE = schema(score="integer")
PLAIN = ["llm", "llm", "llm", "sequential", "parallel", "loop", "switch", "for_each"]
RULES = [
    {"required": True},
    {"max_steps": 2, "append": "Be brief."},
    {"context": 3, "memory": "session"},
    {"deny": True},
]
HOOK_VALUES = {
    "before_model": "A note.",
    "after_model": "Changed.",
    "before_tool": {"item": "changed"},
    "after_tool": "changed",
    "delegation_start": {"request": "Changed.", "max_steps": 1},
    "delegation_complete": "changed",
    "message_filter": ["Changed."],
}

PHASES = [
    {"name": "ask", "collect": schema(item="string")},
    {"name": "draft", "confirm": True, "tools": ["look"]},
    {"name": "act", "tools": ["pay"]},
]
SKILLS = [
    carry(files("errand", {"phases": PHASES})),
    carry(files("brief", {"phases": PHASES[1:], "output": {"schema": SCORE}}, {"notes.md": "Notes."})),
    carry(
        files(
            "form", {"preload": True, "strict": True, "phases": [{**PHASES[0], "confirm": True}, PHASES[2]]}
        )
    ),
]

# A team on this model has compaction, and outgrows its context within a few replies.
MODELS = {"small": ModelTraits(context_size=150)}

FILES = [NewFile("notes.txt", b"Notes, and 123 more."), NewFile("screen.png", png())]

seeds = st.integers(0, 2**32)


@st.composite
def teams(draw, races=True):
    return grow_team(lambda options: draw(st.sampled_from(options)), races)


def grow_team(choose, races=True):
    """Any kind inside any other. Without `races`, the order of parallel work cannot change the outcome."""
    grower = _Grower(choose, races)
    grower.member(0, [None])
    limits = {"model_calls": grower.pick([8, 60]) if races else 10_000}
    state = {"route": grower.pick(["left", "right"]), "plan": {"topics": grower.pick(TOPICS)}}
    small = {"model": "small", "compaction": {"keep_turns": grower.pick([0, 2]), "model": "large"}}
    settings = small if races and grower.pick([True, False]) else {}
    return team(*grower.agents, tools=TOOLS, skills=SKILLS, state=state, limits=limits, **settings)


class _Grower:
    def __init__(self, choose, races):
        self.choose, self.races, self.agents = choose, races, []

    def pick(self, options):
        return self.choose(list(options))

    def one_in(self, number):
        return self.pick(range(number)) == 1

    def member(self, depth, modes, kinds=PLAIN, in_loop=False):
        member = agent(f"a{len(self.agents) + 1}")
        self.agents.append(member)
        kind = self.pick(k for k in kinds if depth < 3 or k in ("llm", "tool"))
        if kind == "tool":
            member.update(kind=kind, tool=self.pick(TOOLS)["name"], arguments={"item": "x"})
            return member["name"]
        if mode := self.pick(m for m in modes if kind == "llm" or m != "task"):
            member["mode"] = mode
        if self.one_in(3):
            member["output_key"] = f"of_{member['name']}"
        if depth and self.one_in(8):
            member["require_confirmation"] = True
        if kind == "llm":
            self.fill_agent(member, depth, in_loop)
        else:
            self.fill_workflow(member, kind, depth, in_loop)
        return member["name"]

    def fill_workflow(self, member, kind, depth, in_loop):
        in_loop = kind == "loop" or (in_loop and (self.races or kind not in ("parallel", "for_each")))
        modes = [None, None, "single_turn", "task"]
        count = 1 if kind == "for_each" else self.pick([1, 2, 3])
        steps = [self.member(depth + 1, modes, [*PLAIN, "tool"], in_loop) for _ in range(count)]
        member.update(kind=kind, sub_agents=steps)
        if kind == "loop":
            member["max_iterations"] = 2
            if self.one_in(3):
                member.update(until={"key": "route", "equals": "left"}, result="plan.topics")
        if kind == "for_each":
            member.update(items="plan.topics", concurrency=self.pick([1, 2, 4]))
        if kind == "switch":
            member.update(state_key="route", cases={"left": steps[0]}, default=steps[-1])

    def fill_agent(self, member, depth, in_loop):
        names = [each["name"] for each in TOOLS] + ["exit_loop"] * in_loop + ["write_file"] * self.races
        member["tools"] = [name for name in names if self.one_in(2)]
        if self.races and self.one_in(3):
            member["instruction"] = "So far: {of_a2?} {of_a3?} {note?}"
        if self.one_in(6):
            member["output_schema"] = SCORE
        if self.one_in(3):
            can_ask = not depth or member.get("mode") == "task"
            member["skills"] = (
                self.pick([["errand"], ["errand", "brief"], ["form"]]) if can_ask else ["brief"]
            )
        below = range(self.pick(range(0 if depth else 1, 4 - depth)))
        if member.get("mode") == "task":
            member["agent_tools"] = [self.member(depth + 1, [None]) for _ in below]
        else:
            modes = ["single_turn", "task", *([] if member.get("mode") else [None])]
            member["sub_agents"] = [self.member(depth + 1, modes) for _ in below]
        if self.races and self.one_in(3):
            self.supervise(member)

    def supervise(self, member):
        delegates = [a for a in self.agents if a.get("mode") and a["name"] in member.get("sub_agents", [])]
        for_workflows = [rule for rule in RULES if "max_steps" not in rule]
        rules = {each["name"]: self.pick(for_workflows if "kind" in each else RULES) for each in delegates}
        style, cap = self.pick(["named", "dispatcher"]), self.pick([None, 1])
        member["delegation"] = {"style": style, "max_per_turn": cap, "rules": rules}
        member["hooks"] = {point: point for point in HOOK_VALUES if self.one_in(4)}
        member["guards"] = [
            {"at": at, "matches": "[1-3]\\d\\d|More", "action": self.pick(["block", "redact", "confirm"])}
            for at in ("input", "output", "tool")
            if self.one_in(2)
        ]


def steady_model(seed):
    """A well-behaved model whose reply depends only on what it has been shown, in whatever order."""

    def reply(request):
        rng = random.Random(f"{seed}{request.agent}{request.system}{sorted(texts(request))}")
        offered = {each.name: each for each in request.tools}
        finish = offered.pop("finish_task", None)
        rounds = sum(bool(getattr(message, "calls", ())) for message in request.messages)
        if "complete_phase" in offered and rng.random() < 2 / (2 + rounds):
            step = offered["load_skill" if rng.random() < 0.25 else "complete_phase"]
            return calls(call(step.name, **_arguments(step.parameters, rng)))
        if offered and rng.random() < 0.9 / (1 + rounds) ** 2:
            chosen = rng.choices(list(offered.values()), k=rng.randint(1, 3))
            return calls(*(call(each.name, **_arguments(each.parameters, rng)) for each in chosen))
        if finish and rng.random() < 0.7:
            return calls(call(finish.name, **_arguments(finish.parameters, rng)))
        number = rng.randrange(1000)
        return say(f'{{"score": {number}}}' if "JSON Schema" in request.system else f"Answer {number}.")

    return reply


def wild_model(seed):
    """Everything that models and providers are known to get wrong."""
    rng, steady = random.Random(seed), steady_model(seed)

    def broken_call(request):
        name = rng.choice([*(each.name for each in request.tools), "no such tool", "", "finish_task"])
        arguments = ['{"item": ', "[]", "null", '{"item": 5}', '{"agent_name": "nobody"}', "\x00\ud800", "{}"]
        return RawCall(rng.choice(["", "same", "x" * 300]), name, rng.choice(arguments))

    def reply(request):
        if rng.random() < 0.65:
            return steady(request)
        return rng.choice(
            [
                ModelFailure(rng.choice(["transient", "rate_limited", "permanent", "too_long"]), "Broken."),
                ModelFailure(rng.choice(["no_pictures", "bad_picture"]), "Not that."),
                ModelReply(rng.choice(["", " \n", "\x00", "not JSON \udc00"])),
                ModelReply("Cut", (broken_call(request),), truncated=True),
                ModelReply(calls=tuple(broken_call(request) for _ in range(rng.randint(1, 3)))),
            ]
        )

    return reply


def wild_tools(seed):
    rng = random.Random(seed)
    results = [
        ToolResult(error="HTTP 500"),
        ToolResult("x" * 60_000),
        ToolResult(""),
        ToolResult("Drawn.", new_files=(NewFile("screen.png", png(9), "fetched"),)),
        ToolResult(float("nan")),
    ]
    return lambda request: rng.choice([*results, ToolResult("fine", changes={"note": rng.randrange(9)})])


def hooks(seed):
    """Hooks that change things, refuse and fail, but always alike for what they are given."""

    def hook_at(point):
        outcomes = [
            None,
            None,
            HOOK_VALUES[point],
            HookResult(error="No.", refused=True),
            HookResult(error="Broken."),
        ]
        return lambda given: random.Random(f"{seed}{given}").choice(outcomes)

    return {point: hook_at(point) for point in HOOK_VALUES}


def steady_person(run, turns=2):
    """Sends `turns` messages, answers every question and approves everything, from wherever `run` stands."""
    run.run()
    while run.state.pending or len(run.state.turns) < turns:
        if not run.state.pending:
            run.say(f"Message {len(run.state.turns)}", files=FILES if run.state.turns else ())
        elif (pending := next(iter(run.state.pending.values()))).kind == "question":
            # Each answer differs, or a model that sees only the latest could ask the same for ever.
            run.say(f"My answer to step {pending.frame.steps}.", pending.id)
        else:
            run.decide(True, pending.id)
    return run


def wild_person(run, seed, moves=40):
    """Interferes at any moment, while work completes in any order and workers die."""
    rng = random.Random(seed)
    if seed % 5 == 0:  # The session begins with a caller's history, which may begin with any role.
        roles = ["assistant", "user", "system", "assistant"][seed % 3 :]
        run.append(
            commands.import_history([MessageImported(role=role, text="Before 123.") for role in roles])
        )
    run.send("Go.", files=FILES[: rng.randrange(3)])
    for _ in range(moves):
        state, roll = run.state, rng.random()
        approvals = [pending.id for pending in state.pending.values() if pending.kind != "question"]
        tasks = [f.id for f in state.open_frames.values() if f.mode == "task" and not f.closing]
        if state.in_flight and roll < 0.75:
            run.perform(rng.choice(list(state.in_flight)))
        elif state.in_flight and roll < 0.85:
            run.crash()
        elif approvals and roll < 0.93:
            run.append(commands.decide(state, rng.choice(approvals), rng.random() < 0.7))
        elif state.status == "failed" and roll < 0.5:
            run.append(commands.retry(state))
        elif tasks and roll > 0.98:
            run.append(commands.cancel_task(state, rng.choice(tasks)))
        elif roll > 0.95:
            run.stop()
        else:
            attached = [run.stored(file) for file in FILES if rng.random() < 0.4]
            run.append(
                commands.send(state, "More.", sender="staff" if state.seq % 4 else "client", files=attached)
            )
        run.settle()
    return run


def _arguments(parameters, rng):
    def value(field):
        if "enum" in field:
            return rng.choice(field["enum"])
        if "anyOf" in field:
            return value(field["anyOf"][0])
        if field["type"] == "array":
            return [FILES[0].name]
        if field["type"] == "object":
            return _arguments(field, rng)
        return rng.randrange(1000) if field["type"] == "integer" else f"item {rng.randrange(1000)}"

    given = {name: value(field) for name, field in parameters["properties"].items()}
    if given.keys() in ({"name", "page"}, {"name", "text"}):
        given |= {"name": rng.choice(FILES).name, "page": 1} if "page" in given else {"name": FILES[0].name}
    return given
