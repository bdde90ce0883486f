"""The URLs under /tools/."""

from django.urls import path, re_path

from agents_app.web.tools import openapi, trial, views

app_name = "tools"

urlpatterns = [
    path("", views.index, name="list"),
    re_path(r"^new/(?P<kind>http|fixed)/$", views.new, name="new"),
    re_path(r"^new/(?P<kind>http|fixed)/try/$", trial.run, name="try_new"),
    path("new/openapi/", openapi.import_, name="openapi"),
    path("teams/update/", views.update_teams, name="update_teams"),
    # A server's name comes last, since one from mcp.json may hold a slash.
    path("mcp/new/", views.new_server, name="new_server"),
    path("mcp/server/<path:name>/", views.server_detail, name="server"),
    path("mcp/offers/<path:name>/", views.server_tools, name="offers"),
    path("mcp/delete/<path:name>/", views.delete_server, name="delete_server"),
    path("<slug:name>/", views.detail, name="detail"),
    path("<slug:name>/try/", trial.run, name="try"),
    path("<slug:name>/limit/", views.limit, name="limit"),
    path("<slug:name>/delete/", views.delete, name="delete"),
]
