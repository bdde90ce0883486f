"""Short spellings for teams and for a model's replies."""

DONE = {"text": "Done."}


def team(*agents, tools=(), **fields):
    """A team document whose root is its first agent."""
    return {
        "name": "Test team",
        "root": agents[0]["name"],
        "agents": list(agents),
        "tools": list(tools),
        **fields,
    }


def agent(name, mode=None, **fields):
    return {"name": name, "description": f"The {name}.", **({"mode": mode} if mode else {}), **fields}


def workflow(name, kind, *steps, **fields):
    return agent(name, kind=kind, sub_agents=list(steps), **fields)


def tool(name, parameters=None, **fields):
    base = {"kind": "fixed", "result": f"{name} result"} if "kind" not in fields else {}
    return {"name": name, "parameters": parameters or schema(), **base, **fields}


def schema(**properties):
    typed = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
    return {"type": "object", "properties": typed, "required": list(properties)}


def say(text, **fields):
    return {"text": text, **fields}


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


def calls(*made, **fields):
    return {"tool_calls": list(made), **fields}


def use(name, /, **arguments):
    """A reply with one call."""
    return calls(call(name, **arguments))


def transfer(name):
    return use("transfer_to_agent", agent_name=name)


def finish(**arguments):
    return use("finish_task", **arguments)
