"""Finds the frozen calls that go with deleted mail."""

from collections.abc import Callable, Iterator
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from email_tools.erasure.batches import Step, delete
from email_tools.models import Action, OutboundMessage
from inboxes.access import NO_ID, parse_id
from inboxes.models import Message, Thread

# The arguments and results that hold the id of a mail or a thread.
_ID_KEYS = ("id", "message_id", "in_reply_to_inbound_id")


def step(also: Callable[[Action], bool] = lambda _: False) -> Step:
    """Delete the calls that answer, forward, attach or have sent a mail that is gone, and those of `also`."""

    def delete_matching(actions: QuerySet[Action]) -> None:
        for pk in list(actions.values_list("pk", flat=True)):
            one = Action.objects.filter(pk=pk)  # One at a time, because each can hold large files.
            if any(also(action) or _is_about_deleted_mail(action) for action in one):
                delete(one)

    return Step("frozen calls", Action.objects.all(), delete_matching)


def _is_about_deleted_mail(action: Action) -> bool:
    return any(
        not any(model.objects.filter(uid=uid).exists() for model in (Message, OutboundMessage, Thread))
        for uid in _ids_in([action.arguments, action.result])
    )


def _ids_in(value: Any) -> Iterator[UUID]:
    if isinstance(value, list):
        for item in value:
            yield from _ids_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _ID_KEYS and isinstance(item, str):
                # An attachment's id is that of its mail, a hyphen and a number.
                yield from {parse_id(item), parse_id(item.rpartition("-")[0])} - {NO_ID}
            else:
                yield from _ids_in(item)
