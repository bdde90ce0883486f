"""The Publish tab."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from agents_app.models import Team


@require_safe
def index(request: HttpRequest, team_id: int) -> HttpResponse:
    return render(request, "publishing/index.html", {"team": get_object_or_404(Team, pk=team_id)})
