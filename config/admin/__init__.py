"""The admin. It is here, above the apps, because its pages join all four."""

from django.contrib.auth.models import User

from activity.admin import deliveries, endpoints
from activity.models import Activity, Listener, Schedule, WebhookDelivery
from config.admin import users
from config.admin.site import site
from email_tools.admin import (
    activity_log,
    agents,
    inboxes,
    integrations,
    keys,
    received,
    sent,
    suppressions,
    tools,
)
from email_tools.models import OutboundMessage, Suppression, Tool
from inboxes.admin import listeners
from inboxes.models import Inbox, Message
from integrations.models import Agent, ApiKey, Integration

site.register(Integration, integrations.IntegrationAdmin)
site.register(Agent, agents.AgentAdmin)
site.register(ApiKey, keys.ApiKeyAdmin)
site.register(Tool, tools.ToolAdmin)
site.register(Suppression, suppressions.SuppressionAdmin)
site.register(Inbox, inboxes.InboxAdmin)
site.register(Message, received.MessageAdmin)
site.register(OutboundMessage, sent.OutboundMessageAdmin)
site.register(Activity, activity_log.ActivityAdmin)
site.register(Listener, listeners.ListenerAdmin)
site.register(Schedule, endpoints.ScheduleAdmin)
site.register(WebhookDelivery, deliveries.WebhookDeliveryAdmin)
site.register(User, users.UserAdmin)

__all__ = ["site"]
