"""Loads the admin pages of all apps, and builds the admin's URLs."""

from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.urls import path

from config.admin.users import UserAdmin

admin.autodiscover()
# Replace Django's own pages. There is none for groups, because a user is either an admin or a member.
admin.site.unregister([Group, User])
admin.site.register(User, UserAdmin)
# An OAuth grant is shown as an API key, so django-oauth-toolkit's own pages are not needed.
admin.site.unregister(filter(admin.site.is_registered, apps.get_app_config("oauth2_provider").get_models()))
admin.site.disable_action("delete_selected")

urlpatterns = [path("", admin.site.urls)]
