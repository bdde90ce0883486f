"""Building the client for a team's remote member, and storing its key."""

from typing import TYPE_CHECKING

from agents_app.adapters.llm import endpoints
from agents_app.adapters.llm.endpoints import Endpoint, UnusableModel
from agents_app.adapters.llm.providers import PROVIDERS
from agents_app.adapters.remote.exchange import RemoteClient, RemoteError
from agents_app.adapters.remote.managed import ManagedAgent
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.models import Connection, RemoteKey, secrets
from agents_app.runtime.accounts.identity import user_address_rules
from agents_app.runtime.connections import endpoint_of

if TYPE_CHECKING:
    from agents_app.adapters.remote.a2a import A2aAgent

GEMINI = PROVIDERS["gemini"]


def load(spec: TeamSpec) -> dict[str, RemoteClient | RemoteError]:
    """Return each remote member's client, or its error, which fails only the delegations to that member."""
    found: dict[str, RemoteClient | RemoteError] = {}
    for agent in spec.agents:
        if agent.is_remote:
            try:
                found[agent.name] = member(spec, agent)
            except RemoteError as error:
                found[agent.name] = error
    return found


def member(spec: TeamSpec, agent: AgentSpec) -> RemoteClient:
    """Return the client for a remote member. Raises RemoteError."""
    return ManagedAgent(agent, _endpoint(spec, agent)) if agent.kind == "managed" else at_address(agent.url)


def at_address(url: str) -> "A2aAgent":
    from agents_app.adapters.remote.a2a import A2aAgent  # The SDK is slow to import, and few teams need it.

    return A2aAgent(url, _headers(url), user_address_rules())


def check_connection(spec: TeamSpec, agent: AgentSpec) -> str | None:
    """Return what this server lacks to call a managed agent, as far as is known without calling it."""
    try:
        _endpoint(spec, agent)
    except RemoteError as error:
        return str(error)
    return None


def gemini_connections() -> list[str]:
    return list(Connection.objects.filter(provider=GEMINI.name).values_list("name", flat=True))


def save_key(url: str, header: str, key: str) -> None:
    RemoteKey.objects.update_or_create(
        address=url, defaults={"header": header, "sealed": secrets.seal(key, url)}
    )


def remove_key(url: str) -> None:
    RemoteKey.objects.filter(address=url).delete()


def _endpoint(spec: TeamSpec, agent: AgentSpec) -> Endpoint:
    """Use the agent's connection, else the team's if that is to Gemini, else the environment's key."""
    connection = Connection.objects.filter(name=agent.connection or spec.model, provider=GEMINI.name).first()
    if agent.connection and not connection:
        raise RemoteError(f"There is no Gemini connection named “{agent.connection}” on the Models page.")
    try:
        return (
            endpoint_of(connection, user_address_rules())
            if connection
            else endpoints.at_provider(GEMINI, agent.agent_id)
        )
    except UnusableModel as error:
        raise RemoteError(str(error)) from None


def _headers(url: str) -> dict[str, str]:
    if (saved := RemoteKey.objects.filter(address=url).first()) is None:
        return {}
    try:
        key = secrets.unseal(saved.sealed, url)
    except secrets.UnreadableSecret as error:
        raise RemoteError(str(error)) from None
    return {saved.header: key} if saved.header else {"Authorization": f"Bearer {key}"}
