"""Splits a list into pages, newest row first. A cursor is the id of the previous page's last row."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from django.db.models import QuerySet
from rest_framework.response import Response

from email_tools.tools.arguments.base import Arguments, Parsed
from email_tools.tools.arguments.filters import Limit


def _parse_cursor(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text.strip()):
        raise ValueError("Give the `next_cursor` of the previous page, or leave it out.")
    return int(text)


class PageArguments(Arguments):
    limit = Limit(default=100, maximum=500, help_text="How many items to return.")
    cursor = Parsed(_parse_cursor, required=False, help_text="The `next_cursor` of the previous page.")


def page(
    rows: QuerySet[Any], arguments: dict[str, Any], describe: Callable[[list[Any]], Sequence[object]]
) -> Response:
    """Return one page. `describe` gets all its rows at once, so that it needs no query for each."""
    if "cursor" in arguments:
        rows = rows.filter(pk__lt=arguments["cursor"])
    limit = arguments["limit"]
    found = list(rows.order_by("-pk")[: limit + 1])
    next_cursor = str(found[limit - 1].pk) if len(found) > limit else None
    return Response({"items": describe(found[:limit]), "next_cursor": next_cursor})
