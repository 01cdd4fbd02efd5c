"""The inboxes and received mail that the signed-in user may see: an admin all, and a member their own."""

from django.db.models import QuerySet
from django.http import HttpRequest

from inboxes.models import Inbox, Message
from integrations.admin.scope import deleted_ids, ids_of, is_admin


def visible_inboxes(request: HttpRequest) -> QuerySet[Inbox]:
    if is_admin(request):
        return Inbox.objects.all()
    return Inbox.objects.filter(owner_id=request.user.pk)


def visible_received_mail(request: HttpRequest) -> QuerySet[Message]:
    if is_admin(request):
        return Message.objects.exclude(inbox_id__in=deleted_ids(Inbox))
    return Message.objects.filter(inbox_id__in=ids_of(visible_inboxes(request)))
