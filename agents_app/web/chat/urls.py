"""The routes under /chat/. Commands are those of the session page, which the access rules restrict here."""

from django.urls import include, path
from django.views.decorators.http import require_POST

from agents_app.web.chat import views
from agents_app.web.sessions import citations, feedback, files
from agents_app.web.sessions import views as session_views

app_name = "chat"

conversation_patterns = [
    path("", views.conversation, name="conversation"),
    path("picture/", views.poll, name="picture"),
    path("messages/", session_views.send, name="send"),
    path("citations/<int:seq>/<int:number>/", citations.passage, name="citation"),
    path("file/", files.preview, name="file"),
    path("download/", files.download, name="download"),
    path("stop/", session_views.stop, name="stop"),
    path("retry/", session_views.retry, name="retry"),
    path("feedback/<int:seq>/", require_POST(feedback.rate), name="rate"),
]

urlpatterns = [
    path("", views.index, name="index"),
    path("with/<slug:slug>/", views.new, name="new"),
    path("<uuid:session_id>/", include(conversation_patterns)),
]
