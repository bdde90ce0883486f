from django.urls import include, path
from django.views.generic import RedirectView

urlpatterns = [
    path("", RedirectView.as_view(url="/teams/"), name="home"),
    path("tools/", include("agents_app.web.tools.urls")),
]
