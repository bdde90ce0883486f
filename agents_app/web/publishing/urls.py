"""The URLs under /teams/ID/publish/."""

from django.urls import path

from agents_app.web.publishing import schedules, views

app_name = "publishing"

urlpatterns = [
    path("", views.index, name="index"),
    path("versions/<int:number>/", views.publish, name="publish"),
    path("versions/<int:number>/evals/", views.evals, name="evals"),
    path("versions/<int:number>/rollback/", views.roll_back, name="roll_back"),
    path("unpublish/", views.unpublish, name="unpublish"),
    path("slug/", views.slug, name="slug"),
    path("requirement/", views.require_evals, name="require_evals"),
    path("schedules/new/", schedules.edit, name="new_schedule"),
    path("schedules/times/", schedules.times, name="schedule_times"),
    path("schedules/<int:schedule_id>/", schedules.edit, name="schedule"),
    path("schedules/<int:schedule_id>/pause/", schedules.pause, {"is_paused": True}, name="pause_schedule"),
    path(
        "schedules/<int:schedule_id>/resume/", schedules.pause, {"is_paused": False}, name="resume_schedule"
    ),
    path("schedules/<int:schedule_id>/run/", schedules.run_now, name="run_schedule"),
    path("schedules/<int:schedule_id>/delete/", schedules.delete, name="delete_schedule"),
]
