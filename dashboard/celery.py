from celery import Celery

# Its Django fix-up would run system checks and close connections around tasks, which use none.
app = Celery("retinue", fixups=[], include=["agents_app.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
