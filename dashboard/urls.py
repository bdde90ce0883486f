from django.urls import include, path

urlpatterns = [
    path("", include("agents_app.web.urls")),
]
