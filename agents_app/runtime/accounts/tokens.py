"""API tokens. They are random and long, so a fast hash protects them as well as a slow one would."""

import secrets
from datetime import timedelta
from hashlib import sha256

from django.utils import timezone

from agents_app.models import Person, Token

PREFIX = "rtn_"  # lets secret scanners recognise a token
MAX_PER_PERSON = 50
USE_PRECISION = timedelta(minutes=1)  # so that reading through the API does not write each time


def issue(person: Person, name: str) -> str:
    """Create a token and return it. Only its hash is stored."""
    token = PREFIX + secrets.token_urlsafe(32)
    person.tokens.create(name=name, digest=_digest(token), ending=token[-4:])
    return token


def authenticate(token: str) -> Person | None:
    """Return the active user whose token this is, and note that it was used."""
    row = Token.objects.select_related("person").filter(digest=_digest(token), person__is_active=True).first()
    if row is None:
        return None
    now = timezone.now()
    if row.last_used is None or now - row.last_used > USE_PRECISION:
        Token.objects.filter(pk=row.pk).update(last_used=now)
    return row.person


def _digest(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()
