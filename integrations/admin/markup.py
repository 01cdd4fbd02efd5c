"""URLs of admin pages, and small pieces of HTML. All arguments are HTML-escaped."""

from datetime import datetime

from django.db.models import Model
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator

_TONES = {
    "good": "on delivered approved verified ok",
    "info": "sent received queued scheduled sending fired draft drafted",
    "warn": "pending_approval approval_requested unknown deferred pending refused flagged waiting unanswered "
    "retrying held_back sandbox checking overdue paused not_connected",
    "bad": "failed bounced complained rejected failing revoked stopped recipient_dropped "
    "poll_failed idle_failed write_failed history_failed sign_in_again",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


def badge(word: str) -> SafeString:
    """Render a status as a coloured label. For an event type, the part after the dot sets the colour."""
    text = word if "." in word else word.replace("_", " ")
    return format_html(
        '<span class="mw-badge mw-{}">{}</span>', _TONE_OF.get(word.split(".")[-1], "plain"), text
    )


def when(time: datetime) -> str:
    """Write a time as templates do: in the viewer's zone, with the zone named."""
    return formats.date_format(timezone.localtime(time), "DATETIME_FORMAT")


def short(text: str, limit: int = 70) -> str:
    return Truncator(text).chars(limit)


def url_of(model: type[Model], page: str = "changelist", *args: object) -> str:
    """Return the URL of one of a model's admin views, by default its list."""
    return reverse(
        f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=list(map(str, args))
    )


def page_of(row: Model, page: str = "change", *args: object) -> str:
    """Return the URL of one of a row's admin views, by default its change form."""
    return url_of(type(row), page, row.pk, *args)


def link(url: str, text: object) -> SafeString:
    return format_html('<a class="mw-link" href="{}">{}</a>', url, text)
