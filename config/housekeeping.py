"""Removes what has expired."""

from datetime import timedelta

from django.utils import timezone

from email_tools.models import Action
from integrations.models import RunToken


def tidy() -> None:
    yesterday = timezone.now() - timedelta(days=1)
    RunToken.objects.filter(expires_at__lt=yesterday).delete()
    Action.objects.filter(expires_at__lt=yesterday).delete()
