"""Error responses: a page for a browser, and the API's error shape for other clients.

These pages need neither the database nor a sign-in, since the lack of either may be the cause.
"""

import secrets
import sys
from dataclasses import dataclass, replace
from urllib.parse import quote

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string
from django.urls import is_valid_path

from agents_app.api import errors
from agents_app.runtime import database, disk
from dashboard.middleware import POLICY

GO_BACK = "Nothing was stored. Go back to find what you typed."


@dataclass(frozen=True)
class ErrorPage:
    status: int
    title: str
    message: str
    advice: str = ""
    retry_after: int | None = None  # seconds
    reference: str = ""  # also in the server's log

    def response(self, path: str, accept: str) -> HttpResponse:
        if "text/html" in accept and not errors.is_api(path):
            response = HttpResponse(render_to_string("errors/page.html", {"error": self}), status=self.status)
        else:
            response = errors.respond(path, self.status, self.message)
        response["Content-Security-Policy"] = POLICY
        response["Cache-Control"] = "no-store"
        # A page's script shows the message as a toast, and leaves the page and its forms as they are.
        response["Retinue-Problem"] = quote(self.message)
        response["HX-Reswap"] = "none"
        if self.retry_after:
            response["Retry-After"] = self.retry_after
        return response

    def answer(self, request: HttpRequest) -> HttpResponse:
        return self.response(request.path, request.headers.get("Accept", ""))


NOT_FOUND = ErrorPage(
    404,
    "There is nothing here",
    "That does not exist, or no longer does.",
    "Check the address. A team or a session may have been deleted, or pruned for its age.",
)
DATABASE_DOWN = ErrorPage(
    503,
    "The database cannot be reached",
    "The database is not answering. Try again shortly.",
    "Sessions go on by themselves once it is back. On the server, “retinue doctor” says what is wrong.",
    retry_after=5,
)
DISK_FULL = ErrorPage(
    503,
    "The server’s disk is full",
    f"{disk.FULL} Try again once there is room.",
    f"{GO_BACK} Sessions go on by themselves once whoever runs the server has made room.",
    retry_after=30,
)
SERVER_ERROR = ErrorPage(
    500,
    "Something went wrong",
    "Retinue had an internal error. The server’s log has the details.",
    "Try again. If it happens again, give this reference to whoever runs the server:",
)


def refused(reason: str) -> ErrorPage:
    return ErrorPage(403, "This request was refused", reason)


def unreadable(reason: str) -> ErrorPage:
    advice = "Backups still include it, and it can be deleted from the list of sessions."
    return ErrorPage(409, "This session cannot be read", reason, advice)


def too_large(limit: int) -> ErrorPage:
    return ErrorPage(
        413, "That is too large", f"The request is larger than the limit of {limit:,} bytes.", GO_BACK
    )


def too_many_requests(limit: int, seconds: int) -> ErrorPage:
    return ErrorPage(
        429,
        "Too many requests",
        f"Your address is past its limit of {limit:,} requests a minute. Try again in {seconds} s.",
        "If many people share one address, whoever runs the server can raise RETINUE_REQUESTS_PER_MINUTE.",
        retry_after=seconds,
    )


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        message = "The form has too many fields or files, or too much text."
        return ErrorPage(413, "That is too large", message, GO_BACK).answer(request)
    return ErrorPage(400, "That could not be read", "The request is malformed.", GO_BACK).answer(request)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refused(str(exception) or "You may not do this.").answer(request)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "The page is out of date, or this browser blocks its cookies. Reload it and try again."
    advice = f"{GO_BACK} Copy it before you reload. Signing in anew makes open pages out of date."
    return ErrorPage(403, "That form could not be accepted", message, advice).answer(request)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    # Not CommonMiddleware, which would also turn a POST into a GET.
    if request.method == "GET" and not request.resolver_match and is_valid_path(f"{request.path_info}/"):
        return HttpResponseRedirect(request.get_full_path(force_append_slash=True))
    return NOT_FOUND.answer(request)


def server_error(request: HttpRequest) -> HttpResponse:
    if disk.is_cause_of(sys.exception()):
        return DISK_FULL.answer(request)
    if isinstance(sys.exception(), database.UNAVAILABLE):
        return DATABASE_DOWN.answer(request)
    # Django logs the exception after this, and `logs.RequestFilter` adds the reference to that line.
    reference = request.META["retinue.reference"] = secrets.token_hex(4)
    return replace(SERVER_ERROR, reference=reference).answer(request)
