from inboxes.models.inbox import Inbox
from inboxes.models.message import Content, Message, Notice, Pruned, ThreadKey, Unread, UnreadMark, Words

__all__ = ["Content", "Inbox", "Message", "Notice", "Pruned", "ThreadKey", "Unread", "UnreadMark", "Words"]
