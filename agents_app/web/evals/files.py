"""The routes that preview and download a file of a stored case."""

from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_safe

from agents_app.engine.files.references import File, size_text
from agents_app.runtime.evals import files
from agents_app.web.parameters import parse_int
from agents_app.web.widgets import previews
from agents_app.web.widgets.files import Chip


def urls_of(name: str, digest: str) -> tuple[str, str]:
    """The addresses of a file's preview and of its download."""
    query = urlencode({"name": name, "hash": digest})
    return f"{reverse('evals:file')}?{query}", f"{reverse('evals:download')}?{query}"


@require_safe
def preview(request: HttpRequest) -> HttpResponse:
    file = _find(request)
    chip = Chip(file.name, size_text(file.size), file.is_picture, file.error, *urls_of(*file.key))
    return previews.preview(request, file, chip, parse_int(request.GET.get("page")))


@require_safe
def download(request: HttpRequest) -> HttpResponse:
    return previews.download(request, _find(request))


def _find(request: HttpRequest) -> File:
    if (file := files.find(request.GET.get("name", ""), request.GET.get("hash", ""))) is None:
        raise Http404("No case has such a file.")
    return file
