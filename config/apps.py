from importlib import import_module

from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "config"
    verbose_name = "Mailward"

    def ready(self) -> None:
        # Every process may wake a worker, so each needs the Celery app.
        import_module("config.celery")
