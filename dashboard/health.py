"""The health check at /healthz."""

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from agents_app.models import Team
from agents_app.runtime import disk


def healthz(request: HttpRequest) -> HttpResponse:
    """Answer 200 while the server can store work, with or without a worker."""
    try:
        Team.objects.exists()
        reason = disk.FULL if disk.is_full() else None
    except DatabaseError as error:
        reason = disk.FULL if disk.is_cause_of(error) else "The database cannot be reached."
    return HttpResponse(f"{reason or 'ok'}\n", status=503 if reason else 200, content_type="text/plain")
