from email_tools.models.outbound import (
    DeliveryEvent,
    OutboundFile,
    OutboundMessage,
    RateWindow,
    ReadScope,
    Status,
)
from email_tools.models.rules import Action, Suppression, Tool

__all__ = [
    "Action",
    "DeliveryEvent",
    "OutboundFile",
    "OutboundMessage",
    "RateWindow",
    "ReadScope",
    "Status",
    "Suppression",
    "Tool",
]
