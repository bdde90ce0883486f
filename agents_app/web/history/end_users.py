"""The dialog that deletes an end user, which the list of their sessions offers."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from agents_app.engine.commands import Refused
from agents_app.models import EvalSet, Team
from agents_app.runtime.accounts import identity
from agents_app.runtime.sessions import end_users
from agents_app.runtime.sessions.filters import SessionFilter
from agents_app.web.refusals import render_refusal


@require_http_methods(["GET", "POST"])
def delete(request: HttpRequest) -> HttpResponse:
    """Of the list's filter in the query, only the end user and the team count."""
    try:
        return _ask_or_delete(request, SessionFilter.parse(request.GET))
    except Refused as refusal:
        return render_refusal(request, refusal)


def _ask_or_delete(request: HttpRequest, chosen: SessionFilter) -> HttpResponse:
    caller = identity.caller_of(request)
    team = Team._base_manager.get(pk=chosen.team) if chosen.team else None
    found = end_users.with_id(chosen.user, caller, team)
    if request.method == "GET":
        options = [
            {
                "end_user": each,
                "counts": counts,
                "is_allowed": each.may_be_deleted_by(caller),
                "eval_sets": EvalSet.objects.filter(cases__in=each.eval_cases()).distinct(),
            }
            for each, counts in found
        ]
        may_delete = any(option["is_allowed"] for option in options)
        context = {"id": chosen.user, "team": team, "options": options, "may_delete": may_delete}
        return render(request, "history/delete_end_user.html", context)
    for each, _ in found:
        if identity.name_of(each.owner) == request.POST.get("owner"):
            return render(request, "history/deleted_end_user.html", {"counts": each.delete(caller)})
    raise Refused("Choose whose end user to delete." if found else "This end user has already been deleted.")
