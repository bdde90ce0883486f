from django.urls import path

from agents_app.web.history import listing

app_name = "history"

urlpatterns = [
    path("sessions/", listing.index, name="list"),
]
