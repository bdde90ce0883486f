from django.urls import path

from agents_app.web.history import charts, compare, files, inbox, listing

app_name = "history"

urlpatterns = [
    path("sessions/", listing.index, name="list"),
    path("sessions/import/", files.import_, name="import"),
    path("sessions/compare/", compare.index, name="compare"),
    path("sessions/charts/", charts.index, name="charts"),
    path("sessions/<uuid:session_id>/rename/", listing.rename, name="rename"),
    path("sessions/<uuid:session_id>/delete/", listing.delete, name="delete"),
    path("sessions/<uuid:session_id>/export/", files.export, name="export"),
    path("inbox/", inbox.index, name="inbox"),
    path("inbox/news/", inbox.news, name="inbox_news"),
]
