from django.apps import AppConfig


class AgentsAppConfig(AppConfig):
    name = "agents_app"
    verbose_name = "Retinue"

    def ready(self) -> None:
        from agents_app.runtime import blobs

        blobs.free_on_delete()
