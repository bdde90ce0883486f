from django.urls import path

from agents_app.api.a2a import views

app_name = "a2a"
urlpatterns = [
    path("<str:slug>", views.endpoint, name="endpoint"),
    path("<str:slug>/", views.endpoint, name="endpoint_with_slash"),
    path("<str:slug>/.well-known/agent-card.json", views.card, name="card"),
]
