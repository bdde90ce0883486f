"""The page to return to after a form, which a link names with `?next=`."""

from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme


def next_url(request: HttpRequest) -> str:
    """Empty unless `next` is a path on this server."""
    url = request.GET.get("next", "")
    is_ours = url.startswith("/") and url.isprintable() and url_has_allowed_host_and_scheme(url, None)
    return url if is_ours else ""
