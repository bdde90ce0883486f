"""Resolving a model's name in a team to a connection, a LiteLLM model string or a scripted model."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Self

from agents_app.adapters import scripted
from agents_app.adapters.llm import client, endpoints, library
from agents_app.adapters.llm.endpoints import Endpoint, Price, UnusableModel
from agents_app.adapters.llm.providers import HOSTED, PROVIDERS
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.engine.effects import ModelFailure, ModelRequest, ModelTraits
from agents_app.engine.files import pictures
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Blob, Connection, Team, secrets
from agents_app.runtime import blobs, database
from agents_app.runtime.accounts.identity import user_address_rules
from agents_app.runtime.teams.repository import with_versions_in_use


@dataclass(frozen=True, slots=True)
class Models:
    """The models of one team, read from the database beforehand so that calls need none."""

    connections: Mapping[str, Connection]
    traits: Mapping[str, ModelTraits]
    rules: AddressRules | None = None

    @classmethod
    def load(cls, spec: TeamSpec) -> Self:
        return cls.named(model_names(spec))

    @classmethod
    def named(cls, names: Collection[str]) -> Self:
        # A connection's name has no slash, so a team on model strings alone costs no query.
        connections = list(Connection.objects.all()) if any("/" not in name for name in names) else []
        names_by_id: dict[int | None, str] = {each.pk: each.name for each in connections}
        traits = dict.fromkeys(names, ModelTraits())
        for each in connections:
            traits[each.name] = ModelTraits(each.context_size, names_by_id.get(each.fallback_id))
        return cls(
            {each.name: each for each in connections}, traits, user_address_rules() if connections else None
        )

    async def call(self, request: ModelRequest, on_progress: client.OnProgress) -> client.ModelOutcome:
        """Make one attempt. Failures are returned, and only cancellation raises."""
        if scripted.is_scripted(request.model):
            return await scripted.call(request, on_progress)
        try:
            endpoint = _resolve(request.model, self.connections.get(request.model), self.rules)
        except UnusableModel as error:
            return ModelFailure("permanent", str(error))
        wanted = {file.hash for file in pictures.in_messages(request.messages)}
        if missing := wanted - request.picture_data.keys():
            try:
                found = await database.aread(lambda: {digest: blobs.read(digest) for digest in missing})
            except (Blob.DoesNotExist, *database.UNAVAILABLE):
                return ModelFailure("transient", "A picture could not be read from the database.")
            request = pictures.with_data(request, {**request.picture_data, **found})
        return await client.call(endpoint, request, on_progress)


def warm_up() -> Future[Any]:
    """Begin to import LiteLLM, so that the first call need not wait for it."""
    return library.start_loading()


def model_names(spec: TeamSpec) -> set[str]:
    agents = [agent for agent in spec.agents if agent.kind == "llm"]
    summarisers = {each.model for each in map(spec.compaction_of, agents) if each and each.model}
    return {spec.model_of(agent) for agent in agents} | summarisers


def model_choices() -> list[tuple[str, str]]:
    """Return a value and label for each connection, then for each provider with a key in the environment."""
    named = Connection.objects.values_list("name", "model")
    connections = [(name, name if name == model else f"{name} ({model})") for name, model in named]
    return connections + [
        (provider.default_model, f"{provider.default_model} (key from {provider.key_variable})")
        for provider in HOSTED.values()
        if provider.key_variable
    ]


def run_model_choices(spec: TeamSpec) -> list[tuple[str, str]]:
    """The models that a run of this team can be given: also each scripted one that was written for it."""
    written = scripted.models_for(agent.name for agent in spec.agents if agent.kind == "llm")
    return [*((name, f"{name} (not a real model)") for name in written), *model_choices()]


def check_model(name: str) -> str | None:
    """Return why this model cannot run, as far as is known without asking its provider."""
    if scripted.is_scripted(name):
        return scripted.check_model(name)
    return check_endpoint(name, None if "/" in name else Connection.objects.filter(name=name).first())


def check_endpoint(name: str, connection: Connection | None) -> str | None:
    """Like `check_model`, for a real model whose connection has been looked up already."""
    try:
        _resolve(name, connection)
    except UnusableModel as error:
        return str(error)
    return None


def teams_by_model() -> dict[str, list[Team]]:
    """Map each model's name to the teams whose draft, latest version or published version uses it."""
    found = defaultdict(list)
    for team, versions in with_versions_in_use(Team.objects.order_by("name").prefetch_related("agents")):
        names = {team.model, *(agent.model for agent in team.agents.all())}
        for name in names.union(*(model_names(version.spec) for version in versions)):
            found[name].append(team)
    return dict(found)


def model_strings() -> dict[str, str]:
    """Map each connection's name to the LiteLLM model string that it now stands for."""
    return {each.name: f"{PROVIDERS[each.provider].route}/{each.model}" for each in Connection.objects.all()}


def key_address(connection: Connection) -> str:
    """Return the address that a connection's own key is bound to."""
    return connection.address or PROVIDERS[connection.provider].address


def endpoint_of(connection: Connection, rules: AddressRules | None = None) -> Endpoint:
    """Build an endpoint. Pass `user_address_rules()` if it will be called. Raises UnusableModel."""
    try:
        key = secrets.unseal(connection.sealed_key, key_address(connection))
    except secrets.UnreadableSecret as error:
        raise UnusableModel(f"Connection “{connection.name}”: {error}") from None
    price = None
    if connection.input_price is not None and connection.output_price is not None:
        price = Price(
            connection.input_price,
            connection.output_price,
            connection.cache_read_price,
            connection.cache_write_price,
        )
    return replace(
        endpoints.at_provider(PROVIDERS[connection.provider], connection.model, connection.address, key),
        parameters=connection.parameters,
        price=price,
        timeout=connection.timeout or endpoints.DEFAULT_TIMEOUT,
        rules=rules if connection.address else None,
    )


def _resolve(name: str, connection: Connection | None, rules: AddressRules | None = None) -> Endpoint:
    return endpoint_of(connection, rules) if connection else endpoints.from_string(name)
