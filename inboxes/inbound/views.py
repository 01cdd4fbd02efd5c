"""The view behind a webhook inbox's URL."""

from django.http import HttpRequest

from activity.refusals import logging_refused_post
from inboxes.inbound import push
from integrations.lib.db import release
from integrations.lib.http import read_body, webhook_view


@webhook_view
def inbound(request: HttpRequest, token: str) -> None:
    """Check the token before reading the body, so that a wrong URL is refused without an upload."""
    inbox = push.inbox_for(token)
    content_type = request.content_type or ""
    release()
    with logging_refused_post("inbox", inbox.name, inbox_id=inbox.pk):
        body = read_body(request, push.post_limit(inbox, content_type))
        push.receive(inbox, content_type, request.headers, body, to=request.GET.getlist("to"))
