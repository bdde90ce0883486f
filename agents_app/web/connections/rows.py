"""What the list says of each connection."""

from dataclasses import dataclass

from agents_app.adapters.llm.endpoints import UnusableModel
from agents_app.adapters.llm.providers import PROVIDERS, Provider
from agents_app.models import Connection, Team
from agents_app.runtime.connections import endpoint_of, teams_by_model


@dataclass(frozen=True)
class Row:
    connection: Connection
    provider: Provider
    teams: list[Team]

    @property
    def key(self) -> str:
        if self.connection.sealed_key:
            return "key saved"
        variable = "" if self.connection.address else self.provider.key_variable
        return f"key from {variable}" if variable else "no key"

    @property
    def prices(self) -> str:
        connection = self.connection
        prices = {
            "in": connection.input_price,
            "out": connection.output_price,
            "cache read": connection.cache_read_price,
            "cache write": connection.cache_write_price,
        }
        return ", ".join(f"${price:g} {what}" for what, price in prices.items() if price is not None)

    @property
    def fault(self) -> str:
        try:
            endpoint_of(self.connection)
        except UnusableModel as fault:
            return str(fault)
        return ""


def all_rows() -> list[Row]:
    teams = teams_by_model()
    connections = Connection.objects.select_related("fallback")
    return [Row(each, PROVIDERS[each.provider], teams.get(each.name, [])) for each in connections]
