from django.urls import path

from agents_app.web.evals import cases, diagnoses, files, from_sessions, importing, runs, sets, starting

app_name = "evals"

urlpatterns = [
    path("teams/<int:team_id>/evals/", sets.index, name="index"),
    path("teams/<int:team_id>/evals/new/", sets.new, name="new"),
    path("teams/<int:team_id>/evals/import/", importing.upload, name="import"),
    path("teams/<int:team_id>/evals/import/columns/", importing.map_columns, name="columns"),
    path("evals/from-sessions/", from_sessions.add, name="from_sessions"),
    path("evals/file/", files.preview, name="file"),
    path("evals/file/download/", files.download, name="download"),
    path("evals/<int:set_id>/", sets.detail, name="set"),
    path("evals/<int:set_id>/rename/", sets.rename, name="rename"),
    path("evals/<int:set_id>/delete/", sets.delete, name="delete"),
    path("evals/<int:set_id>/export/", sets.export, name="export"),
    path("evals/<int:set_id>/cases/new/", cases.edit, name="new_case"),
    path("evals/<int:set_id>/cases/<int:case_id>/", cases.edit, name="case"),
    path("evals/<int:set_id>/cases/<int:case_id>/delete/", cases.delete, name="delete_case"),
    path("evals/<int:set_id>/run/", starting.start, name="start"),
    path("evals/<int:set_id>/run/plan/", starting.plan, name="plan"),
    path("evals/runs/<int:run_id>/", runs.detail, name="run"),
    path("evals/runs/<int:run_id>/csv/", runs.download, name="csv"),
    path("evals/runs/<int:run_id>/cancel/", runs.cancel, name="cancel"),
    path("evals/runs/<int:run_id>/delete/", runs.delete, name="delete_run"),
    path("evals/runs/<int:run_id>/overrule/", runs.overrule, name="overrule"),
    path("sessions/<uuid:session_id>/diagnose/", diagnoses.start, name="diagnose"),
    path("sessions/<uuid:session_id>/diagnose/estimate/", diagnoses.estimate, name="diagnosis_estimate"),
    path("diagnoses/<int:diagnosis_id>/", diagnoses.detail, name="diagnosis"),
    path("diagnoses/<int:diagnosis_id>/counts/", diagnoses.counts, name="diagnosis_counts"),
    path("diagnoses/<int:diagnosis_id>/cancel/", diagnoses.cancel, name="cancel_diagnosis"),
    path("diagnoses/<int:diagnosis_id>/delete/", diagnoses.delete, name="delete_diagnosis"),
]
