"""The webhook at which a provider reports deliveries, bounces and complaints."""

from django.http import HttpRequest

from activity.refusals import logging_refused_post
from email_tools.outbox import tracking
from integrations.lib.http import MIB, read_body, webhook_view

# A Postmark bounce can include the whole bounced mail.
MAX_EVENT_BYTES = 16 * MIB


@webhook_view
def events(request: HttpRequest, token: str) -> None:
    integration = tracking.integration_for(token)
    with logging_refused_post("integration", integration.name):
        tracking.receive(integration, request.headers, read_body(request, MAX_EVENT_BYTES))
