from django.urls import path

from agents_app.web.history import bulk, compare, end_users, inbox, views

app_name = "history"

urlpatterns = [
    path("sessions/", views.session_list, name="list"),
    path("sessions/import/", views.import_recording, name="import"),
    path("sessions/export/", bulk.export, name="export_many"),
    path("sessions/delete/", bulk.delete, name="delete_many"),
    path("sessions/end-user/delete/", end_users.delete, name="delete_end_user"),
    path("sessions/compare/", compare.index, name="compare"),
    path("sessions/<uuid:session_id>/rename/", views.rename, name="rename"),
    path("sessions/<uuid:session_id>/delete/", views.delete, name="delete"),
    path("sessions/<uuid:session_id>/export/", views.export, name="export"),
    path("inbox/", inbox.index, name="inbox"),
    path("inbox/news/", inbox.updates, name="inbox_news"),
]
