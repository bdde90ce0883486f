"""The URLs of all pages."""

from django.urls import include, path

from agents_app.web.overview.views import home

urlpatterns = [
    path("", home, name="home"),
    path("", include("agents_app.web.overview.urls")),
    path("", include("agents_app.web.accounts.urls")),
    path("chat/", include("agents_app.web.chat.urls")),
    path("teams/", include("agents_app.web.teams.urls")),
    path("teams/<int:team_id>/publish/", include("agents_app.web.publishing.urls")),
    path("", include("agents_app.web.evals.urls")),
    path("", include("agents_app.web.history.urls")),
    path("models/", include("agents_app.web.connections.urls")),
    path("skills/", include("agents_app.web.skills.urls")),
    path("webhooks/", include("agents_app.web.webhooks.urls")),
    path("tools/", include("agents_app.web.tools.urls")),
    path("sessions/", include("agents_app.web.sessions.urls")),
]
