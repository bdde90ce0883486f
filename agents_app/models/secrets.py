"""Encrypting stored secrets. Each is encrypted together with the one origin that it may be sent to.

A model keeps the result of `seal` in a text column that no form is bound to, and calls `unseal` with the
address that it is about to use.
"""

import base64
import json
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

DEFAULT_PORTS = {"http": 80, "https": 443}
COLUMNS = {"sealed", "sealed_headers", "sealed_key"}  # A restore reseals the columns with these names.


class UnreadableSecret(Exception):
    """A secret cannot be decrypted, or belongs to another origin. The message is shown to the user."""


def origin(address: str) -> str:
    """Return a URL's scheme, host and port in canonical form. Text that is not a URL is its own origin."""
    try:
        parts = urlsplit(address)
        port = parts.port or DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return address
    return f"{parts.scheme}://{parts.hostname}:{port}" if parts.hostname else address


def seal(secret: str, address: str) -> str:
    """Encrypt a secret that may be sent to `address`. An empty secret gives empty text."""
    return _cipher().encrypt(json.dumps([origin(address), secret]).encode()).decode() if secret else ""


def unseal(sealed: str, address: str) -> str:
    """Decrypt a secret that was sealed for the origin of `address`. Raises UnreadableSecret."""
    if not sealed:
        return ""
    try:
        bound_to, secret = json.loads(_cipher().decrypt(sealed.encode()))
    except InvalidToken:
        raise UnreadableSecret(
            "The saved key cannot be decrypted, because the server's secret key has changed. "
            "Enter it again, or restore RETINUE_SECRET_KEY or the data folder's secret_key file."
        ) from None
    if bound_to != origin(address):
        raise UnreadableSecret("The saved key belongs to another address. Enter it again.")
    return str(secret)


def is_readable(sealed: str) -> bool:
    try:
        _cipher().decrypt(sealed.encode())
    except InvalidToken:
        return False
    return True


def reseal(sealed: str, earlier_key: str) -> str:
    """Re-encrypt text from `earlier_key` to this server's key. Other text is returned unchanged."""
    try:
        return _cipher().encrypt(_cipher(earlier_key).decrypt(sealed.encode())).decode()
    except InvalidToken:
        return sealed


def _cipher(secret_key: str | None = None) -> Fernet:
    # The salt keeps this key apart from all else that Django derives from SECRET_KEY.
    key = salted_hmac("retinue.secrets", "", secret_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
