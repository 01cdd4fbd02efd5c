"""The URLs of a sign-in. The callback is registered with each provider, so it must not change."""

from django.urls import path

from inboxes.consent import views

urlpatterns = [
    path("callback", views.callback, name="consent_callback"),
    path("link/<token>", views.start, name="consent_start"),
]
