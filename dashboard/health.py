from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from agents_app.models import Team


def healthz(request: HttpRequest) -> HttpResponse:
    """200 while the server can store work, with or without a worker."""
    try:
        Team.objects.exists()
    except DatabaseError:
        return HttpResponse("The database cannot be reached.\n", status=503, content_type="text/plain")
    return HttpResponse("ok\n", content_type="text/plain")
