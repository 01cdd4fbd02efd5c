"""The admin. It is here, above the apps, because its pages join all four."""

from django.contrib.auth.models import User

from activity.models import Activity, Listener, Schedule, WebhookDelivery
from config.admin.pages import (
    activity,
    agents,
    endpoints,
    inboxes,
    integrations,
    keys,
    received,
    rules,
    sent,
    users,
)
from config.admin.site import site
from email_tools.models import OutboundMessage, Suppression, Tool
from inboxes.models import Inbox, Message
from integrations.models import Agent, ApiKey, Integration

site.register(Integration, integrations.IntegrationPage)
site.register(Agent, agents.AgentPage)
site.register(ApiKey, keys.KeyPage)
site.register(Tool, rules.ToolPage)
site.register(Suppression, rules.SuppressionPage)
site.register(Inbox, inboxes.InboxPage)
site.register(Message, received.ReceivedPage)
site.register(OutboundMessage, sent.SentPage)
site.register(Activity, activity.ActivityPage)
site.register(Listener, endpoints.ListenerPage)
site.register(Schedule, endpoints.SchedulePage)
site.register(WebhookDelivery, endpoints.DeliveryPage)
site.register(User, users.UserPage)

__all__ = ["site"]
