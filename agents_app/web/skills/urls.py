"""The URLs under /skills/."""

from django.urls import include, path

from agents_app.web.skills import documents, rules, triggers, views

app_name = "skills"

skill_patterns = [
    path("", views.instructions, name="detail"),
    path("about/", views.about, name="about"),
    path("delete/", views.delete, name="delete"),
    path("documents/", documents.tab, name="documents"),
    path("files/", views.edit_file, name="files"),
    path("files/upload/", views.upload_file, name="upload"),
    path("files/remove/", views.remove_file, name="remove_file"),
    path("files/download/", views.download_file, name="download"),
    path("rules/", rules.edit, name="rules"),
    path("triggers/", triggers.trigger_test, name="triggers"),
    path("versions/", views.history, name="versions"),
    path("versions/<int:number>/", views.history, name="version"),
    path("versions/<int:number>/restore/", views.restore, name="restore"),
    path("versions/<int:number>/export/", views.export, name="export"),
]

urlpatterns = [
    path("", views.index, name="list"),
    path("new/", views.new, name="new"),
    path("new/documents/", documents.new, name="new_documents"),
    path("import/", views.import_, name="import"),
    path("preview/", views.preview, name="preview"),
    path("agents/<int:agent_id>/triggers/", triggers.trigger_test, name="agent_triggers"),
    path("<int:pk>/", include(skill_patterns)),
]
