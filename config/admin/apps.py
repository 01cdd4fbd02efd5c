from django.contrib.admin.apps import SimpleAdminConfig


class MailwardAdminConfig(SimpleAdminConfig):
    """Makes our site Django's default. The pages are loaded with the URLs, in `config.admin.urls`."""

    default_site = "config.admin.site.Site"
