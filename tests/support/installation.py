"""An installation that has a little of everything, and `retinue` commands against one."""

import subprocess

from tests.support.server import Process
from tests.support.teams import agent, finish, say, schema, team, tool, use

PASSWORD = "correct horse battery"
SKILL = {
    "SKILL.md": "---\nname: house-style\ndescription: Use it to word a receipt.\n---\nBe brief.",
    "assets/logo.png": {"base64": "iVBORw0KGgoA//4="},
}
TEAM = team(
    agent("lead", model="openai/kept-lead", sub_agents=["payer"], skills=["house-style"]),
    agent("payer", "task", model="openai/kept-payer", tools=["pay"]),
    tools=[tool("pay", schema(amount="integer"), require_confirmation=True, result="Payé ✓")],
    name="Bills",
)
# No API makes these.
_ACCOUNT_AND_KEYS = f"""
from agents_app.models import Connection, Person, Tool, secrets
from agents_app.runtime.accounts import people, tokens
address = "https://models.example.com/v1"
sealed = secrets.seal("sk-made-up", address)
Connection.objects.create(name="house", provider="openai", model="m", address=address, sealed_key=sealed)
ada = Person(username="ada")
ada.set_password({PASSWORD!r})
people.add(ada)
Tool.objects.get(name="pay").people.add(ada)
print(tokens.issue(ada, "scripts"))
"""


def retinue(folder, *arguments, env=None, check=True):
    """Run a command to its end on `folder`/data, and return all that it printed with its exit code."""
    plan = Process(folder, *map(str, arguments), env=env)
    done = subprocess.run(
        plan.argv, env=plan.env, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert not (check and done.returncode), done.stdout
    return done


def script_the_ending(provider):
    provider.scripts.update({"kept-payer": [finish(result="Paid.")], "kept-lead": [say("It is paid.")]})


def fill(server, provider):
    """Returns the API token, and what the API says of a finished session and of one that waits."""
    server.api("/skills", {"files": SKILL})
    sessions = {}
    for name in ("finished", "waiting"):
        provider.scripts["kept-lead"] = [
            use("load_skill", skill_name="house-style"),
            use("payer", request="Pay"),
        ]
        provider.scripts["kept-payer"] = [use("pay", amount=9)]
        sessions[name] = server.start_session(TEAM, state={"user:name": "Zoë"})
        assert sessions[name].say("Pay the bill")["status"] == "waiting"
    script_the_ending(provider)
    assert sessions["finished"].decide(True)["status"] == "idle"
    facts = {name: {"id": each.id, "events": each.events()} for name, each in sessions.items()}
    token = retinue(server.folder, "shell", "-v0", "-c", _ACCOUNT_AND_KEYS, env=server.env).stdout.split()[-1]
    server.http.headers["Authorization"] = f"Bearer {token}"
    return {"token": token, **facts}
