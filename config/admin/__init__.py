"""The admin. It is here, above the apps, because its pages join all four."""

from django.contrib.auth.models import User

from activity.admin import log
from activity.models import Activity, Listener, Schedule, WebhookDelivery
from config.admin import users
from config.admin.site import site
from email_tools.admin import agents, received, rules, sent
from email_tools.models import OutboundMessage, Suppression, Tool
from inboxes.admin import endpoints, inboxes
from inboxes.models import Inbox, Message
from integrations.admin import integrations, keys
from integrations.models import Agent, ApiKey, Integration

site.register(Integration, integrations.IntegrationPage)
site.register(Agent, agents.AgentPage)
site.register(ApiKey, keys.KeyPage)
site.register(Tool, rules.ToolPage)
site.register(Suppression, rules.SuppressionPage)
site.register(Inbox, inboxes.InboxPage)
site.register(Message, received.ReceivedPage)
site.register(OutboundMessage, sent.SentPage)
site.register(Activity, log.ActivityPage)
site.register(Listener, endpoints.ListenerPage)
site.register(Schedule, endpoints.SchedulePage)
site.register(WebhookDelivery, endpoints.DeliveryPage)
site.register(User, users.UserPage)

__all__ = ["site"]
