from email_tools.models.outbound import DeliveryEvent, OutboundFile, OutboundMessage, Status
from email_tools.models.rules import Action, Suppression, Tool

__all__ = ["Action", "DeliveryEvent", "OutboundFile", "OutboundMessage", "Status", "Suppression", "Tool"]
