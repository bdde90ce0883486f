"""The URLs under /teams/."""

from django.urls import URLPattern, URLResolver, include, path

from agents_app.web.teams import (
    actions,
    checklist,
    editors,
    importing,
    proposals,
    remote,
    tools,
    trial,
    views,
)

app_name = "teams"

agent_patterns = [
    path("move/", actions.move, name="move"),
    path("move/targets/", actions.move_targets, name="move_targets"),
    path("up/", actions.shift, {"by": -1}, name="up"),
    path("down/", actions.shift, {"by": 1}, name="down"),
    path("duplicate/", actions.duplicate, name="duplicate"),
    path("remove/", actions.remove, name="remove"),
    path("tools/pick/", tools.pick, name="pick_tools"),
    path("tools/<slug:name>/edit/", tools.edit, name="edit_tool"),
    path("tools/<slug:name>/remove/", tools.detach, name="detach_tool"),
    path("key/", remote.key, name="remote_key"),
    path("card/", remote.read_card, name="remote_card"),
    path("<slug:tab>/", editors.agent, name="agent"),
]

# For a change these are under a team, and for a new team they are not.
proposal_patterns = [
    path("describe/", proposals.describe, name="describe"),
    path("proposals/<int:pk>/", proposals.detail, name="proposal"),
    path("proposals/<int:pk>/progress/", proposals.progress, name="proposal_progress"),
    path("proposals/<int:pk>/cancel/", proposals.cancel, name="proposal_cancel"),
    path("proposals/<int:pk>/accept/", proposals.accept, name="proposal_accept"),
    path("proposals/<int:pk>/discard/", proposals.discard, name="proposal_discard"),
]

team_patterns: list[URLPattern | URLResolver] = [
    path("", editors.builder, name="builder"),
    path("settings/", editors.settings, name="settings"),
    path("yaml/", editors.source, name="source"),
    path("yaml/discard/", editors.discard_source, name="discard_source"),
    path("agents/add/", actions.add, name="add"),
    path("agents/<int:agent_id>/", include(agent_patterns)),
    path("tools/<slug:name>/update/", actions.update_tool, name="update_tool"),
    path("tools/<slug:name>/drop/", actions.drop_tool, name="drop_tool"),
    path("skills/<str:name>/update/", actions.update_skill, name="update_skill"),
    path("keys/follow/", actions.follow_key, name="follow_key"),
    path("undo/", actions.undo, name="undo"),
    path("redo/", actions.redo, name="redo"),
    path("model/", actions.switch_model, name="switch_model"),
    path("try/", trial.start, name="try"),
    path("try/end/", trial.end, name="end_trial"),
    path("mcp/ask/<path:name>/", checklist.ask_server, name="ask_server"),
    path("save/", actions.save, name="save"),
    path("versions/", views.history, name="versions"),
    path("versions/<int:number>/", views.history, name="version"),
    path("versions/<int:number>/restore/", views.restore, name="restore"),
    path("versions/<int:number>/note/", actions.note, name="note"),
    path("versions/<int:number>/export/", views.export, name="export_version"),
    path("export/", views.export, name="export"),
    path("delete/", views.delete, name="delete"),
    *proposal_patterns,
]

urlpatterns = [
    path("", views.index, name="list"),
    path("new/", views.new, name="new"),
    path("import/", importing.upload, name="import"),
    path("import/choose/", importing.choose, name="import_choice"),
    path("guards/try/", trial.try_guards, name="try_guards"),
    *proposal_patterns,
    path("<int:team_id>/", include(team_patterns)),
]
