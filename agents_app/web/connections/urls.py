"""The URLs under /models/."""

from django.urls import path

from agents_app.web.connections import views

app_name = "connections"

urlpatterns = [
    path("", views.index, name="list"),
    path("new/<slug:provider>/", views.edit, name="new"),
    path("new/<slug:provider>/try/", views.probe_form, name="try_new"),
    path("environment/<slug:provider>/test/", views.probe_environment, name="test_environment"),
    path("<int:pk>/", views.edit, name="edit"),
    path("<int:pk>/try/", views.probe_form, name="try"),
    path("<int:pk>/test/", views.probe_saved, name="test"),
    path("<int:pk>/delete/", views.delete, name="delete"),
]
