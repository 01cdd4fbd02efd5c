from django.apps import AppConfig
from django.conf import settings


class EmailToolsConfig(AppConfig):
    name = "email_tools"
    verbose_name = "Email tools"

    def ready(self) -> None:
        from email_tools import receivers  # noqa: F401
        from email_tools.drafts import receivers as draft_receivers  # noqa: F401
        from email_tools.drafts import writing  # noqa: F401
        from email_tools.mcp_oauth import receivers as oauth_receivers  # noqa: F401
        from email_tools.outbox.mailbox.provider import Mailbox
        from email_tools.writeback import sent, threads  # noqa: F401
        from integrations.providers import PROVIDERS

        PROVIDERS["mailbox"] = Mailbox()
        if settings.MAILWARD_LOADS_TOOLS:
            from email_tools.tools import registry

            registry.autodiscover()
