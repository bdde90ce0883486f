"""The URLs under /teams/ID/publish/."""

from django.urls import path

from agents_app.web.publishing import views

app_name = "publishing"

urlpatterns = [path("", views.index, name="index")]
