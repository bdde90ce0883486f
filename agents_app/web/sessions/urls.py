from django.urls import include, path

from agents_app.web.sessions import commands, forks, memory, reading, search, views

app_name = "sessions"

of_a_session = [
    path("", views.detail, name="detail"),
    path("embed/", views.embed, name="embed"),
    path("picture/", views.picture, name="picture"),
    path("text/", reading.text, name="text"),
    path("changes/", reading.changes, name="changes"),
    path("search/", search.search, name="search"),
    path("fork/<int:at>/", forks.fork, name="fork"),
    path("fork/<int:at>/plan/", forks.plan, name="fork_plan"),
    path("messages/", commands.send, name="send"),
    path("stop/", commands.stop, name="stop"),
    path("retry/", commands.retry, name="retry"),
    path("memory/<slug:delegate>/", memory.memory, name="memory"),
    path("holder/", commands.choose_holder, name="choose_holder"),
    path("tasks/<int:frame>/cancel/", commands.cancel_task, name="cancel_task"),
    path("pending/<slug:pending_id>/approve/", commands.approve, name="approve"),
    path("pending/<slug:pending_id>/reject/", commands.reject, name="reject"),
    path("pending/<slug:pending_id>/arguments/", commands.edit_arguments, name="edit_arguments"),
]

urlpatterns = [
    path("start/", views.start, name="start"),
    path("<uuid:session_id>/", include(of_a_session)),
]
