from django.urls import path

from agents_app.web.overview import views

app_name = "overview"

urlpatterns = [
    path("overview/", views.index, name="index"),
    path("overview/now/", views.now, name="now"),
    path("teams/<int:team_id>/overview/", views.index, name="team"),
    path("teams/<int:team_id>/overview/now/", views.now, name="team_now"),
    path("sessions/charts/", views.charts, name="charts"),
]
