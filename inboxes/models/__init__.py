from inboxes.models.cursor import Cursor
from inboxes.models.inbox import Inbox
from inboxes.models.message import Content, Message, Notice, Pruned, ThreadKey, Unread, UnreadMark, Words

__all__ = [
    "Content",
    "Cursor",
    "Inbox",
    "Message",
    "Notice",
    "Pruned",
    "ThreadKey",
    "Unread",
    "UnreadMark",
    "Words",
]
