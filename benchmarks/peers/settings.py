"""A plain Django project for the peers, at their default settings."""

import os

import environ

SECRET_KEY = "for benchmarks on loopback"
ALLOWED_HOSTS = ["127.0.0.1"]
DATABASES = {"default": {**environ.Env().db(), "CONN_MAX_AGE": None}}
INSTALLED_APPS = ["django.contrib.contenttypes", "django_mailbox", "post_office"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ROOT_URLCONF = "benchmarks.peers.urls"
MEDIA_ROOT = os.environ["HOME"]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates"}]
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "UNAUTHENTICATED_USER": None,
}
ANYMAIL = {"POSTMARK_SERVER_TOKEN": "token", "POSTMARK_API_URL": os.environ.get("PROVIDER_URL", "")}
POST_OFFICE: dict[str, object] = {"BACKENDS": {"default": "anymail.backends.postmark.EmailBackend"}}
if threads := os.environ.get("THREADS"):
    # Send everything in one batch. Otherwise its threads would idle at the end of every hundred mails.
    POST_OFFICE.update(THREADS_PER_PROCESS=int(threads), BATCH_SIZE=1000)
