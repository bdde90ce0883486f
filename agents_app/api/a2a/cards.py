"""A team's agent card."""

from typing import Any

from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict

from agents_app.models import Team
from agents_app.runtime import conversations

VERSIONS = ("1.0", "0.3")
MEDIA_TYPES = ("text/plain", "application/json", "*/*")


def card_of(team: Team, url: str, *, needs_token: bool) -> dict[str, Any]:
    """It names no agent or tool, since a run-only token reads it too. It also has the fields of 0.3."""
    assert team.published
    name, description = conversations.introduce(team)
    card = types.AgentCard(
        name=name,
        description=description,
        version=str(team.published.number),
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
            for version in VERSIONS
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        default_input_modes=MEDIA_TYPES,
        default_output_modes=MEDIA_TYPES,
        skills=[types.AgentSkill(id=team.slug, name=name, description=description, tags=[team.slug])],
    )
    if needs_token:
        card.security_schemes["token"].http_auth_security_scheme.scheme = "Bearer"
        card.security_requirements.add().schemes["token"].SetInParent()
    return agent_card_to_dict(card)
