"""The Publish tab's commands for schedules, and the form that shows a schedule's times as it is typed."""

from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from agents_app.engine.commands import Refused
from agents_app.models import Schedule, Team
from agents_app.runtime.schedules import commands, firing
from agents_app.runtime.schedules.cron import Cron
from agents_app.web.publishing.forms import ScheduleForm
from agents_app.web.publishing.page import PublishPage, url_of
from agents_app.web.publishing.snippets import suggested_message
from agents_app.web.refusals import showing_refusal
from agents_app.web.teams.forms import suggestions

TIMES_SHOWN = 5


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: HttpRequest, team_id: int, schedule_id: int | None = None) -> HttpResponse:
    """The tab with a schedule's form open. Without `schedule_id`, the form makes a new one."""
    team = get_object_or_404(Team, pk=team_id)
    schedule = None if schedule_id is None else _schedule_or_404(team_id, schedule_id)
    form = ScheduleForm(request.POST if request.method == "POST" else None, initial=_initial(team, schedule))
    if form.is_valid():
        cron, zone, message = (form.cleaned_data[name] for name in ("cron", "timezone", "message"))
        try:
            if schedule:
                commands.change(schedule.pk, cron, zone, message)
            else:
                commands.create(team, cron, zone, message)
        except Refused as refusal:
            form.add_error(refusal.field if refusal.field in form.fields else None, str(refusal))
        else:
            messages.success(request, "The schedule was saved.")
            return redirect(url_of(team, anchor="schedules"))
    return PublishPage(request, team).render(
        schedule_form=form,
        edited=schedule,
        preview=None if form.errors.keys() & {"cron", "timezone"} else _preview(form.data or form.initial),
        zones=suggestions.for_team()["zones"],
    )


@require_safe
def times(request: HttpRequest, team_id: int) -> HttpResponse:
    return render(request, "publishing/times.html", {"preview": _preview(request.GET)})


@require_POST
def pause(request: HttpRequest, team_id: int, schedule_id: int, is_paused: bool) -> HttpResponse:
    schedule = _schedule_or_404(team_id, schedule_id)
    with showing_refusal(request):
        commands.change(schedule.pk, is_paused=is_paused)
        messages.success(request, "The schedule is paused." if is_paused else "The schedule runs again.")
    return redirect(url_of(schedule.team, anchor="schedules"))


@require_POST
def run_now(request: HttpRequest, team_id: int, schedule_id: int) -> HttpResponse:
    schedule = _schedule_or_404(team_id, schedule_id)
    with showing_refusal(request):
        return redirect("sessions:detail", firing.run_now(schedule.pk).pk)
    return redirect(url_of(schedule.team, anchor="schedules"))


@require_POST
def delete(request: HttpRequest, team_id: int, schedule_id: int) -> HttpResponse:
    schedule = _schedule_or_404(team_id, schedule_id)
    commands.delete(schedule.pk)
    messages.success(request, "The schedule was deleted. Its sessions stay.")
    return redirect(url_of(schedule.team, anchor="schedules"))


def _schedule_or_404(team_id: int, schedule_id: int) -> Schedule:
    return get_object_or_404(commands.existing().select_related("team"), pk=schedule_id, team=team_id)


def _initial(team: Team, schedule: Schedule | None) -> dict[str, str]:
    if schedule is None:
        message = suggested_message(team.running_version())
        return {"cron": "0 9 * * 1-5", "timezone": timezone.get_current_timezone_name(), "message": message}
    return {"cron": schedule.cron, "timezone": schedule.timezone, "message": schedule.message}


def _preview(typed: Mapping[str, Any]) -> dict[str, Any]:
    try:
        cron = Cron.parse(typed.get("cron", ""), typed.get("timezone", ""), now := timezone.now())
    except Refused as refusal:
        return {"error": str(refusal)}
    return {"cron": cron, "times": cron.times(now, TIMES_SHOWN)}
