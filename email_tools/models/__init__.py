from email_tools.models.audience import Audience
from email_tools.models.draft import FolderDraft
from email_tools.models.erasure import Erasure
from email_tools.models.look import MailboxLook
from email_tools.models.mcp_grant import McpGrant
from email_tools.models.outbound import (
    NOT_SENT_STATUSES,
    NOT_SHOWN,
    WAITING_STATUSES,
    DeliveryEvent,
    OutboundFile,
    OutboundMessage,
    RateWindow,
    ReadScope,
    Status,
)
from email_tools.models.rules import Action, Suppression, Tool
from email_tools.models.search import SentWords

__all__ = [
    "NOT_SENT_STATUSES",
    "NOT_SHOWN",
    "WAITING_STATUSES",
    "Action",
    "Audience",
    "DeliveryEvent",
    "Erasure",
    "FolderDraft",
    "MailboxLook",
    "McpGrant",
    "OutboundFile",
    "OutboundMessage",
    "RateWindow",
    "ReadScope",
    "SentWords",
    "Status",
    "Suppression",
    "Tool",
]
