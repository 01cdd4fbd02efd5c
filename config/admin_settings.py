"""The part of Django's settings that concerns only the admin."""

ADMIN_APPS = ["unfold", "django.contrib.admin.apps.SimpleAdminConfig"]
ADMIN_MIDDLEWARE: list[str] = []
