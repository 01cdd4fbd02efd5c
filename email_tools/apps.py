from django.apps import AppConfig


class EmailToolsConfig(AppConfig):
    name = "email_tools"
    verbose_name = "Email tools"
