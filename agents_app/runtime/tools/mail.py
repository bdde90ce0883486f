"""The built-in `send_email` tool, which uses Django's mail backend."""

import re
from email.utils import getaddresses
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.mail import EmailMessage
from django.core.validators import validate_email

from agents_app.adapters.redaction import Redactor
from agents_app.adapters.tools.errors import ToolError, describe

MAX_RECIPIENTS = 50


def goes_to_folder() -> bool:
    return "filebased" in settings.EMAIL_BACKEND


def send_email(to: str, subject: str, body: str) -> dict[str, Any]:
    message = EmailMessage(" ".join(subject.split()), body, to=_recipients(to))
    try:
        message.send()
    except (OSError, ValueError, ImproperlyConfigured) as error:
        cause = Redactor([settings.EMAIL_HOST_PASSWORD or ""]).excerpt(describe(error))
        raise ToolError(f"The email could not be sent. {cause}") from None
    if goes_to_folder():
        note = (
            "No mail server is set up, so the email was saved to the server's mail folder and not delivered."
        )
        return {"delivered": False, "to": message.to, "note": note}
    return {"accepted_by_mail_server": True, "to": message.to}


def _recipients(to: str) -> list[str]:
    listed = re.sub(r"\s*[;\r\n]+\s*", ",", to).strip(", ")
    addresses = list(dict.fromkeys(address for _, address in getaddresses([listed]))) or [""]
    if len(addresses) > MAX_RECIPIENTS:
        raise ToolError(f"An email can have at most {MAX_RECIPIENTS} recipients.")
    for address in addresses:
        try:
            validate_email(address)
        except ValidationError:
            raise ToolError(f"“{address or to}” is not an email address.") from None
    return addresses
