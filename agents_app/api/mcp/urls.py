from django.urls import path

from agents_app.api.mcp import views

app_name = "mcp"
urlpatterns = [
    path("mcp", views.endpoint, name="endpoint"),
    path("mcp/", views.endpoint, name="endpoint_with_slash"),
]
