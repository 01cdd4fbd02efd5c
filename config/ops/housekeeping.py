"""Removes what has expired, what nothing points to any more, and mail past the retention time."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Exists, Model, OuterRef, QuerySet
from django.utils import timezone

from config.ops import retention
from email_tools.erasure.batches import delete_in_batches
from email_tools.erasure.deleted_rows import unused_integrations
from email_tools.mcp_oauth import cleanup as mcp_oauth
from email_tools.models import Action
from inboxes.models import ConsentLink
from inboxes.writeback import failures as write_failures
from integrations.models import FormSubmission, Run, RunToken, Secret


def clean_up() -> None:
    """Delete expired and unused rows. Beat runs this every ten minutes."""
    now = timezone.now()
    yesterday = now - timedelta(days=1)
    delete_in_batches(RunToken.objects.filter(expires_at__lt=yesterday))
    delete_in_batches(Action.objects.filter(expires_at__lt=yesterday))
    delete_in_batches(ConsentLink.objects.filter(expires_at__lt=now))
    delete_in_batches(Session.objects.filter(expire_date__lt=now))
    delete_in_batches(FormSubmission.objects.filter(expires_at__lt=now))
    delete_in_batches(write_failures.expired())
    mcp_oauth.clean_up()
    if settings.MAILWARD_RETENTION_DAYS:
        retention.prune(settings.MAILWARD_RETENTION_DAYS)
    if settings.MAILWARD_LOG_RETENTION_DAYS:
        retention.prune_log(settings.MAILWARD_LOG_RETENTION_DAYS)
    delete_in_batches(unused_integrations())
    # A run is kept for as long as any of its tokens, mail or webhook deliveries is.
    delete_in_batches(_unused(Run).filter(created_at__lt=yesterday))
    delete_in_batches(_unused(Secret).filter(changed_at__lt=now - timedelta(minutes=10)))


def _unused(model: type[Model]) -> QuerySet[Any]:
    """Return the model's rows that no foreign key points to."""
    rows = model._default_manager.all()
    for relation in model._meta.get_fields(include_hidden=True):
        if relation.auto_created and not relation.concrete:
            pointer: Any = relation.remote_field
            rows = rows.filter(~Exists(pointer.model._base_manager.filter(**{pointer.name: OuterRef("pk")})))
    return rows
