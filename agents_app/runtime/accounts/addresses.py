"""Where an address that a person typed may lead."""

from django.conf import settings

from agents_app.adapters.tools.addresses import AddressRules
from agents_app.runtime import accounts


def typed_rules() -> AddressRules | None:
    """None in local mode, where the person could reach this machine's network anyway."""
    return AddressRules.public_or(settings.PRIVATE_HOSTS) if accounts.are_required() else None
