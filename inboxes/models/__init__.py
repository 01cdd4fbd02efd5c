from inboxes.models.account import AccessToken, SmtpLease
from inboxes.models.conversion import Conversion, ConversionCount
from inboxes.models.cursor import Cursor
from inboxes.models.erased import ErasedAddress
from inboxes.models.folder import Folder, Location
from inboxes.models.history import HistoryImport
from inboxes.models.idle import IdleConnection
from inboxes.models.inbox import Inbox
from inboxes.models.job import MailboxJob
from inboxes.models.message import (
    Content,
    Message,
    Notice,
    PendingFetch,
    Pruned,
    ThreadKey,
    Unread,
    UnreadMark,
    Words,
)
from inboxes.models.oauth import ConsentLink, OAuthApp
from inboxes.models.recipient import Recipient
from inboxes.models.routing import RoutedDelivery
from inboxes.models.thread import InboxThreadKey, SentThreadKey, Thread, ThreadAddress, ThreadLabel
from inboxes.models.waiting import WaiterCount

__all__ = [
    "AccessToken",
    "ConsentLink",
    "Content",
    "Conversion",
    "ConversionCount",
    "Cursor",
    "ErasedAddress",
    "Folder",
    "HistoryImport",
    "IdleConnection",
    "Inbox",
    "InboxThreadKey",
    "Location",
    "MailboxJob",
    "Message",
    "Notice",
    "OAuthApp",
    "PendingFetch",
    "Pruned",
    "Recipient",
    "RoutedDelivery",
    "SentThreadKey",
    "SmtpLease",
    "Thread",
    "ThreadAddress",
    "ThreadKey",
    "ThreadLabel",
    "Unread",
    "UnreadMark",
    "WaiterCount",
    "Words",
]
