"""The project's own Django app, which loads Celery and the system checks at start-up."""

from importlib import import_module

from django.apps import AppConfig, apps
from django.db.models.signals import post_migrate


class ProjectConfig(AppConfig):
    name = "config"
    verbose_name = "Mailward"

    def ready(self) -> None:
        # Every process may wake a worker, so each needs the Celery app.
        import_module("config.celery")
        import_module("config.ops.checks")
        # Run after the last app's migrations, when Django has created the permissions of all the others.
        members = import_module("config.provisioning.members")
        post_migrate.connect(members.ensure_group, sender=apps.get_app_config("email_tools"))
