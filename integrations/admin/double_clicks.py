"""Makes a form that is posted twice, as by a double click, act only once.

Django masks the CSRF token differently each time that it renders a page. Two posts with the same token, URL
and values therefore come from one copy of a page, and no form needs a field of its own for this.

The browser shows only the response to the second post. That post therefore waits for the first, and repeats
its redirect and its messages.
"""

import json
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import timedelta

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString

from integrations.admin.interrupted import previous_page
from integrations.lib.errors import Refusal
from integrations.lib.waiting import long_wait
from integrations.models import FormSubmission
from integrations.vault import encryption

# For this long after the response, the same post counts as a repeat.
REPEAT_WINDOW = timedelta(seconds=10)
# After this long without a response, the process that had the first post is taken for dead.
_LONGEST_REQUEST = timedelta(minutes=5)
MAX_WAIT_SECONDS = 60
_POLL_SECONDS = 0.1


def run_once(request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
    """Call the view, unless this request repeats a post that is in progress or has just been handled."""
    token = request.POST.get("csrfmiddlewaretoken") if request.method == "POST" else None
    if not token:
        return view()
    page = _hash([request.user.pk, token])
    fingerprint = _hash([page, request.get_full_path(), sorted(request.POST.lists())])

    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        submission, is_first = _register(fingerprint, page)
        if is_first:
            return _run_and_remember(request, view, submission)
        if submission.location:
            for level, html in submission.messages:
                messages.add_message(request, level, SafeString(html))
            return HttpResponseRedirect(encryption.decrypt(b64decode(submission.location)).decode())
        if not _wait_for(submission, deadline):
            messages.warning(request, "You sent this twice, and the first is still in progress.")
            return HttpResponseRedirect(previous_page(request))


def _hash(values: list[object]) -> str:
    # Keyed, because the values can include a password.
    return salted_hmac(__name__, json.dumps(values), algorithm="sha256").hexdigest()


@transaction.atomic
def _register(fingerprint: str, page: str) -> tuple[FormSubmission, bool]:
    now = timezone.now()
    FormSubmission.objects.filter(fingerprint=fingerprint, expires_at__lt=now).delete()
    # A script may use one token to switch something on, off and on again. The third post is no repeat.
    FormSubmission.objects.filter(page=page).exclude(fingerprint=fingerprint).exclude(location="").delete()
    return FormSubmission.objects.get_or_create(
        fingerprint=fingerprint, defaults={"page": page, "expires_at": now + _LONGEST_REQUEST}
    )


def _run_and_remember(
    request: HttpRequest, view: Callable[[], HttpResponse], submission: FormSubmission
) -> HttpResponse:
    row = FormSubmission.objects.filter(pk=submission.pk)
    try:
        response = view()
    except BaseException:
        row.delete()
        raise
    if isinstance(response, HttpResponseRedirect):
        expires_at = timezone.now() + REPEAT_WINDOW
        # Encrypted, because a redirect to a mail host's sign-in page carries an OAuth state.
        location = b64encode(encryption.encrypt(response.url.encode())).decode()
        row.update(location=location, messages=_pending_messages(request), expires_at=expires_at)
    else:
        # A page is not stored, because it may show a new key. Either the form was refused, or it made
        # something whose unique name refuses the repeat.
        row.delete()
    return response


def _pending_messages(request: HttpRequest) -> list[tuple[int, str]]:
    storage = messages.get_messages(request)
    pending = [(message.level, conditional_escape(message.message)) for message in storage]
    storage.used = False  # type: ignore[union-attr]  # Reading them would otherwise clear them.
    return [(level, str(html)) for level, html in pending]


def _wait_for(submission: FormSubmission, deadline: float) -> bool:
    """Wait until the first post has its response. Return False if that takes too long."""
    in_progress = FormSubmission.objects.filter(pk=submission.pk, location="")
    while in_progress.exists():
        if time.monotonic() >= deadline:
            return False
        try:
            with long_wait():
                time.sleep(_POLL_SECONDS)
        except Refusal:
            return False
    return True
