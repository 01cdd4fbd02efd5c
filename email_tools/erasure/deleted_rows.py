"""The steps that remove a deleted agent, inbox or integration, and what belongs to it."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.db.models import CASCADE, Exists, Model, OuterRef, Q, QuerySet

from activity.erasure import redact
from activity.models import SETTINGS_CHANGED, Activity, WebhookDelivery
from email_tools.erasure import actions, admin_messages
from email_tools.erasure.batches import Step, short_transaction
from email_tools.erasure.mail import delete_received, delete_sent
from email_tools.models import Erasure, FolderDraft, OutboundMessage, Status
from inboxes.models import Inbox, Message, SentThreadKey, Thread, ThreadAddress
from integrations.models import Agent, Endpoint, Integration, Run, Secret

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def agent_steps(erasure: Erasure) -> list[Step]:
    pk = erasure.target_id
    mail = OutboundMessage.objects.filter(agent_id=pk)
    endpoints = Endpoint.with_deleted.filter(agent_id=pk)
    # Another listener's webhooks about a refusal or a thread have only the agent's name.
    by_name = Q(payload__data__agent__in=_names_of(erasure, *erasure.names[0]))
    deliveries = Q(endpoint__in=endpoints) | (by_name & Q(created_at__lte=erasure.created_at))
    return [
        Step("sent mail", mail, partial(delete_sent, wait=False, keep_status=True)),
        Step("webhooks", WebhookDelivery.objects.filter(deliveries)),
        Step("thread addresses", ThreadAddress.objects.filter(agent_id=pk)),
        Step("log", Activity.objects.filter(agent_id=pk), _redact),
        _settings_step(erasure),
        admin_messages.step(erasure),
        *_cascade(Agent, pk),
        Step("mail that was being sent", mail, partial(delete_sent, wait=True, keep_status=True)),
        Step("endpoints", endpoints, _delete_with_secrets),
        Step("agent", Agent.with_deleted.filter(pk=pk), _delete_with_secrets),
        _integrations_step(),
    ]


def inbox_steps(erasure: Erasure) -> list[Step]:
    pk = erasure.target_id
    replies = OutboundMessage.objects.filter(inbox_id=pk)
    drafts = OutboundMessage.objects.filter(pk__in=FolderDraft.objects.filter(inbox_id=pk).values("pk"))
    its_mail = Message.objects.filter(inbox_id=pk, uid=OuterRef("message_uid"))
    return [
        # First, or each batch of mail would have the state of its threads worked out again.
        Step("threads", Thread.objects.filter(inbox_id=pk)),
        Step("approval requests for replies", replies, _delete_approval_requests),
        Step("approval requests for drafts", drafts, _delete_approval_requests),
        Step("replies", replies, partial(delete_sent, wait=False)),
        Step("drafts", drafts, partial(delete_sent, wait=True)),
        Step("runs", Run.objects.filter(Exists(its_mail))),
        Step("received mail", Message.objects.filter(inbox_id=pk), delete_received),
        Step("webhooks", WebhookDelivery.objects.filter(inbox_id=pk)),
        Step("log", Activity.objects.filter(inbox_id=pk), _redact),
        _settings_step(erasure),
        admin_messages.step(erasure),
        *_cascade(Inbox, pk),
        Step("replies that were being sent", replies, partial(delete_sent, wait=True)),
        actions.step(),
        Step("keys of replies", SentThreadKey.objects.filter(inbox_id=pk)),
        Step("inbox", Inbox.with_deleted.filter(pk=pk), _delete_with_secrets),
        _integrations_step(),
    ]


def integration_steps(erasure: Erasure) -> list[Step]:
    return [
        Step("secrets", Integration.with_deleted.filter(pk=erasure.target_id), _delete_secrets),
        _settings_step(erasure),
        _integrations_step(),
    ]


def unused_integrations() -> QuerySet[Integration]:
    """Return the deleted integrations that can go. Each stays hidden while sent mail refers to it."""
    its_mail = OutboundMessage.objects.filter(integration=OuterRef("pk"))
    return Integration.with_deleted.filter(~Exists(its_mail), deleted_at__isnull=False)


def _integrations_step() -> Step:
    return Step("integrations", unused_integrations(), _delete_with_secrets)


def _delete_approval_requests(mail: QuerySet[OutboundMessage]) -> None:
    """Delete the requests to approve this mail, which name its recipients. Only their text has its id."""
    held = list(mail.filter(first_status=Status.PENDING_APPROVAL).only("uid", "agent_id", "created_at"))
    if not held:
        return
    uids = {str(one.uid) for one in held}
    requests = OutboundMessage.objects.filter(
        notice=True,
        agent_id__in={one.agent_id for one in held},
        created_at__gte=min(one.created_at for one in held),
    )
    texts = requests.values_list("pk", "text").iterator()
    ids = [pk for pk, text in texts if uids.intersection(_UUID.findall(text))]
    delete_sent(OutboundMessage.objects.filter(pk__in=ids), wait=True)


def _cascade(model: type[Model], pk: int) -> Iterator[Step]:
    """Delete in batches what deleting the row would delete in one go. A new table needs no change here."""
    for relation in model._meta.get_fields(include_hidden=True):
        if relation.auto_created and not relation.concrete and relation.one_to_many:
            pointer: Any = relation.remote_field
            # The rows that are marked as deleted go last, once their runs have gone.
            if pointer.remote_field.on_delete is CASCADE and not hasattr(pointer.model, "with_deleted"):
                rows = pointer.model.objects.filter(**{pointer.attname: pk})
                yield Step(f"{pointer.model._meta.label}.{pointer.name}", rows)


def _settings_step(erasure: Erasure) -> Step:
    about_them = Q()
    for kind in {kind for kind, _ in erasure.names}:
        names = [one for of, name in erasure.names if of == kind for one in _names_of(erasure, kind, name)]
        about_them |= Q(data__kind=kind, data__name__in=names)
    return Step("settings in the log", _settings_entries(erasure).filter(about_them), _redact)


def _settings_entries(erasure: Erasure) -> QuerySet[Activity]:
    # Later entries are about a new row with the same name.
    return Activity.objects.filter(type=SETTINGS_CHANGED, at__lte=erasure.created_at)


def _names_of(erasure: Erasure, kind: str, name: str) -> list[str]:
    """Return the row's last name, and the earlier ones that the log knows."""
    renames = _settings_entries(erasure).filter(data__kind=kind, data__before__has_key="name")
    names = [name]
    for data in renames.order_by("-pk").values_list("data", flat=True):
        if data["name"] == names[-1] and data["before"]["name"]:
            names.append(data["before"]["name"])
    return names


def _redact(entries: QuerySet[Activity]) -> None:
    with short_transaction():
        redact(entries)


def _secret_fields(model: type[Model]) -> list[str]:
    return [field.name for field in model._meta.fields if field.related_model is Secret]


def _secrets_of(rows: QuerySet[Any]) -> QuerySet[Secret]:
    ids = [pk for name in _secret_fields(rows.model) for pk in rows.values_list(name, flat=True) if pk]
    return Secret.objects.filter(pk__in=ids)


def _delete_secrets(rows: QuerySet[Any]) -> None:
    with short_transaction():
        secrets = _secrets_of(rows)
        rows.update(**dict.fromkeys(_secret_fields(rows.model)))
        secrets.delete()


def _delete_with_secrets(rows: QuerySet[Any]) -> None:
    with short_transaction():
        secrets = _secrets_of(rows)
        rows.delete()
        secrets.delete()
