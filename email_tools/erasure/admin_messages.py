"""Forgets what the admin has told its users, which can quote an address or a subject."""

from django.db.models import QuerySet

from email_tools.erasure.batches import Step, short_transaction
from email_tools.models import Erasure
from integrations.admin.double_clicks import REPEAT_WINDOW
from integrations.models import FormSubmission


def step(erasure: Erasure) -> Step:
    earlier = FormSubmission.objects.filter(expires_at__lte=erasure.created_at + REPEAT_WINDOW)
    return Step("admin messages", earlier, _forget)


def _forget(submissions: QuerySet[FormSubmission]) -> None:
    with short_transaction():
        submissions.update(messages=[])  # The row stays, so that a double click still acts once.
