"""The routes under /sessions/ that belong to one session's page."""

from django.urls import include, path

from agents_app.web.sessions import citations, dialogs, feedback, files, forks, views

app_name = "sessions"

session_patterns = [
    path("", views.detail, name="detail"),
    path("embed/", views.embed, name="embed"),
    path("picture/", views.poll, name="picture"),
    path("messages/", views.send, name="send"),
    path("stop/", views.stop, name="stop"),
    path("retry/", views.retry, name="retry"),
    path("holder/", views.choose_holder, name="choose_holder"),
    path("tasks/<int:frame>/cancel/", views.cancel_task, name="cancel_task"),
    path("pending/<slug:pending_id>/approve/", views.approve, name="approve"),
    path("pending/<slug:pending_id>/reject/", views.reject, name="reject"),
    path("pending/<slug:pending_id>/arguments/", views.edit_arguments, name="edit_arguments"),
    path("text/", dialogs.full_text, name="text"),
    path("file/", files.preview, name="file"),
    path("download/", files.download, name="download"),
    path("citations/<int:seq>/<int:number>/", citations.passage, name="citation"),
    path("changes/", dialogs.team_changes, name="changes"),
    path("search/", dialogs.search, name="search"),
    path("memory/<slug:delegate>/", dialogs.memory, name="memory"),
    path("feedback/<int:seq>/", feedback.rate, name="rate"),
    path("tags/", feedback.tags, name="tags"),
    path("fork/<int:at>/", forks.fork, name="fork"),
    path("fork/<int:at>/plan/", forks.plan, name="fork_plan"),
]

urlpatterns = [
    path("start/", views.start, name="start"),
    path("<uuid:session_id>/", include(session_patterns)),
]
