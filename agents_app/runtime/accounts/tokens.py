"""API tokens. They are random and long, so a fast hash protects them as well as a slow one would."""

import secrets
from collections.abc import Iterable
from datetime import timedelta
from hashlib import sha256

from django.db import transaction
from django.utils import timezone

from agents_app.models import Person, Team, Token

PREFIX = "rtn_"  # lets secret scanners recognise a token
MAX_PER_PERSON = 50
USE_PRECISION = timedelta(minutes=1)  # so that reading through the API does not write each time


@transaction.atomic
def issue(person: Person, name: str, teams: Iterable[Team] | None = None) -> str:
    """Create a token and return it. Only its hash is stored. With `teams`, it can only run those."""
    token = PREFIX + secrets.token_urlsafe(32)
    row = person.tokens.create(
        name=name, digest=_digest(token), ending=token[-4:], is_run_only=teams is not None
    )
    row.teams.set(teams or ())
    return token


def authenticate(token: str) -> Token | None:
    """Return the token's row if its account is active, and note that it was used."""
    row = Token.objects.select_related("person").filter(digest=_digest(token), person__is_active=True).first()
    if row is None:
        return None
    now = timezone.now()
    if row.last_used is None or now - row.last_used > USE_PRECISION:
        Token.objects.filter(pk=row.pk).update(last_used=now)
    return row


def _digest(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()
