from django.urls import include, path

from dashboard import problems
from dashboard.health import healthz

handler400 = problems.bad_request
handler403 = problems.forbidden
handler404 = problems.not_found
handler500 = problems.server_error

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("api/v1/", include("agents_app.api.rest.urls")),
    path("", include("agents_app.web.urls")),
]
