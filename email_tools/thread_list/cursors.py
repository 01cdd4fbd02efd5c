"""Turns a position in a list of threads into a cursor, and back.

A cursor is encrypted, because the primary keys in a position would tell how much other mail there is.
"""

import base64
import struct
from datetime import UTC, datetime, timedelta

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from django.utils.crypto import salted_hmac

from email_tools.thread_list.types import Position
from integrations.auth.credentials import Caller

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_THREE_NUMBERS = struct.Struct(">qqq")


def _cipher(caller: Caller) -> AESSIV:
    """Each agent and subscriber has a key of its own, so a cursor works for nobody else."""
    reader = f"{caller.agent.pk}:{caller.subscriber}"
    return AESSIV(salted_hmac("list_threads cursor", reader, algorithm="sha256").digest())


def encode(caller: Caller, position: Position) -> str:
    microseconds = (position.activity_at - _EPOCH) // _MICROSECOND
    plain = _THREE_NUMBERS.pack(microseconds, position.mail_pk, position.thread_pk)
    return base64.urlsafe_b64encode(_cipher(caller).encrypt(plain, None)).decode().rstrip("=")


def decode(caller: Caller, cursor: str) -> Position | None:
    """Return None unless `encode` made this cursor for the same agent and subscriber."""
    try:
        plain = _cipher(caller).decrypt(base64.urlsafe_b64decode(cursor + "=="), None)
    except (InvalidTag, ValueError):
        return None
    microseconds, mail_pk, thread_pk = _THREE_NUMBERS.unpack(plain)
    return Position(_EPOCH + microseconds * _MICROSECOND, mail_pk, thread_pk)
