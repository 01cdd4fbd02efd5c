from django.http import HttpRequest

from inboxes import push
from integrations.database import release
from integrations.web import hook, read_body


@hook
def inbound(request: HttpRequest, token: str) -> None:
    inbox = push.inbox_for(token)
    content_type = request.content_type or ""
    release()
    body = read_body(request, push.post_limit(inbox, content_type))
    push.receive(inbox, content_type, request.headers, body)
