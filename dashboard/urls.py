from django.urls import include, path

from dashboard.health import healthz

urlpatterns = [
    path("healthz", healthz),
    path("", include("agents_app.web.urls")),
]
