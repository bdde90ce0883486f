from django.urls import include, path

from dashboard.health import healthz

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("api/v1/", include("agents_app.api.urls")),
    path("", include("agents_app.web.urls")),
]
