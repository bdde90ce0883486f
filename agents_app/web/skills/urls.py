from django.urls import include, path

from agents_app.web.skills import editor, files, importing, listing, rules, triggers, versions

app_name = "skills"

of_a_skill = [
    path("", editor.instructions, name="detail"),
    path("about/", editor.about, name="about"),
    path("delete/", editor.delete, name="delete"),
    path("files/", files.edit, name="files"),
    path("files/upload/", files.upload, name="upload"),
    path("files/remove/", files.remove, name="remove_file"),
    path("files/download/", files.download, name="download"),
    path("rules/", rules.edit, name="rules"),
    path("triggers/", triggers.page, name="triggers"),
    path("versions/", versions.history, name="versions"),
    path("versions/<int:number>/", versions.history, name="version"),
    path("versions/<int:number>/restore/", versions.restore, name="restore"),
    path("versions/<int:number>/export/", versions.export, name="export"),
]

urlpatterns = [
    path("", listing.index, name="list"),
    path("new/", listing.new, name="new"),
    path("import/", importing.import_, name="import"),
    path("preview/", editor.preview, name="preview"),
    path("agents/<int:agent_id>/triggers/", triggers.page, name="agent_triggers"),
    path("<int:pk>/", include(of_a_skill)),
]
