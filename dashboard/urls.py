"""The root URL configuration, and the error handlers."""

from django.urls import include, path

from dashboard import error_pages
from dashboard.health import healthz

handler400 = error_pages.bad_request
handler403 = error_pages.forbidden
handler404 = error_pages.not_found
handler500 = error_pages.server_error

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("api/v1/", include("agents_app.api.rest.urls")),
    path("v1/", include("agents_app.api.openai.urls")),
    path("", include("agents_app.api.mcp.urls")),
    path("a2a/", include("agents_app.api.a2a.urls")),
    path("", include("agents_app.web.urls")),
]
