"""Actions on many sessions at once: the ticked rows of the list, or all that match its filter."""

from collections.abc import Callable
from functools import wraps

from django import forms
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from agents_app.engine.commands import Refused
from agents_app.models import Session
from agents_app.runtime import responses
from agents_app.runtime.sessions import pruning, recordings
from agents_app.runtime.sessions.filters import SessionFilter
from agents_app.web.parameters import parse_id
from agents_app.web.refusals import render_refusal

DELETED_PER_REQUEST = 500


class DeletionForm(forms.Form):
    """A deletion goes on over several requests, which pass its progress along."""

    asked = forms.DateTimeField(widget=forms.HiddenInput)  # when the user was told what would be deleted
    total = forms.IntegerField(widget=forms.HiddenInput)
    deleted = forms.IntegerField(widget=forms.HiddenInput)


def with_selection(
    view: Callable[[HttpRequest, QuerySet[Session]], HttpResponseBase],
) -> Callable[[HttpRequest], HttpResponseBase]:
    """Pass a view the selected sessions: each `id` in the query, or with `all` its filter's matches."""

    @wraps(view)
    def wrapper(request: HttpRequest) -> HttpResponseBase:
        try:
            if "all" in request.GET:
                return view(request, SessionFilter.parse(request.GET).sessions())
            if ids := list(filter(None, map(parse_id, request.GET.getlist("id")))):
                return view(request, Session.objects.filter(pk__in=ids).order_by("-updated"))
            raise Refused("No session is selected.")
        except Refused as refusal:
            return render_refusal(request, refusal)

    return wrapper


@require_safe
@with_selection
def export(request: HttpRequest, sessions: QuerySet[Session]) -> HttpResponseBase:
    pieces = recordings.export_zip(list(sessions.values_list("pk", flat=True)))
    return responses.download(pieces, "application/zip", f"sessions-{timezone.localdate()}.zip")


@require_http_methods(["GET", "POST"])
@with_selection
def delete(request: HttpRequest, sessions: QuerySet[Session]) -> HttpResponse:
    """Ask first. Then delete a part in each request, so that the dialog shows progress and can stop it."""
    if request.method == "GET":
        counts = sessions.aggregate(all=Count("pk"), kept=Count("pk", filter=pruning.IN_PROGRESS))
        total = counts["all"] - counts["kept"]
        form = DeletionForm(initial={"asked": timezone.now().isoformat(), "total": total, "deleted": 0})
        return render(request, "history/delete_many.html", {"form": form, "total": total, **counts})

    if not (form := DeletionForm(request.POST)).is_valid():
        raise Refused("The deletion was not confirmed. Choose Delete again.")
    asked, total, deleted = (form.cleaned_data[name] for name in ("asked", "total", "deleted"))
    # A session that has started or changed since is not one of those that the user agreed to delete.
    unchanged = pruning.untouched_since(asked)
    due = sessions.filter(updated__lt=asked).exclude(pruning.IN_PROGRESS).order_by()
    ids = list(due.values_list("pk", flat=True)[:DELETED_PER_REQUEST])
    deleted += pruning.prune(unchanged.filter(pk__in=ids))
    context: dict[str, object] = {"total": total, "deleted": deleted}
    if len(ids) == DELETED_PER_REQUEST:
        context["form"] = DeletionForm(initial={**request.POST.dict(), "deleted": deleted})
    else:
        context["kept"] = sessions.count()
    return render(request, "history/deleting.html", context)
