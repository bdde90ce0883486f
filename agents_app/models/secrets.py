"""Keys at rest. Each is encrypted together with the one origin that it may be sent to.

A model keeps the result of `seal` in a text column that no form is bound to, and calls `unseal` with the
address that it is about to use.
"""

import base64
import json
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

DEFAULT_PORTS = {"http": 80, "https": 443}
COLUMNS = {"sealed", "sealed_headers", "sealed_key"}  # by which a restore finds what to reseal


class UnreadableSecret(Exception):
    """Its message is a sentence for the person."""


def origin(address: str) -> str:
    """The scheme, host and port of a URL, in one spelling. Text that is no URL is its own origin."""
    try:
        parts = urlsplit(address)
        port = parts.port or DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return address
    return f"{parts.scheme}://{parts.hostname}:{port}" if parts.hostname else address


def seal(secret: str, address: str) -> str:
    """The text to store for a secret that goes to `address`. No secret is stored as empty text."""
    return _cipher().encrypt(json.dumps([origin(address), secret]).encode()).decode() if secret else ""


def unseal(sealed: str, address: str) -> str:
    """The secret, if it was sealed for the origin of `address`. Raises UnreadableSecret."""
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
    """Text that was sealed under another secret key, for this server's. Any other stays as it is."""
    try:
        return _cipher().encrypt(_cipher(earlier_key).decrypt(sealed.encode())).decode()
    except InvalidToken:
        return sealed


def _cipher(secret_key: str | None = None) -> Fernet:
    # The salt keeps this key apart from all else that Django derives from SECRET_KEY.
    key = salted_hmac("retinue.secrets", "", secret_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
