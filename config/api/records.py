"""The routes for integrations, inboxes, agents, listeners and schedules."""

from typing import Any, ClassVar

from django.db import transaction
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from activity.log import record_change
from config.api import fields, saving
from config.api.base import ManagementViewSet
from config.api.paging import PageArguments, page
from config.provisioning.tables import TABLES, Table
from config.provisioning.values import find_named
from email_tools import erasure
from email_tools.tools.arguments.base import Arguments, validate
from inboxes.admin import connection_test
from inboxes.consent import links
from inboxes.models import Inbox
from inboxes.sync import polls
from integrations.lib.db import lock
from integrations.lib.errors import UserFacingError, invalid, not_found
from integrations.lib.times import iso
from integrations.lib.waiting import long_wait


def find(rows: QuerySet[Any], name: str) -> Any:
    """Return the row with this name, or raise the `not_found` refusal."""
    if (row := find_named(rows, name)) is None:
        raise not_found(str(rows.model._meta.verbose_name), "Use a name from the list.")
    return row


class Records(ManagementViewSet):
    """The rows of one table of the config file."""

    table: ClassVar[Table]

    def rows(self) -> QuerySet[Any]:
        return self.table.model._default_manager.all()

    def describe(self, rows: list[Any]) -> list[dict[str, Any]]:
        return fields.describe(self.table, rows, with_urls=not self.key.read_only)

    def delete_row(self, row: Any) -> None:
        with transaction.atomic():
            record_change(self.key.actor, str(row._meta.verbose_name), row.name, {"deleted": True})
            row.delete()

    def list(self, request: Request) -> Response:
        rows, token = self.rows(), self.table.model.HOOK_TOKEN
        return page(rows.select_related(token) if token else rows, self.query(PageArguments), self.describe)

    def retrieve(self, request: Request, name: str) -> Response:
        return Response(self.describe([find(self.rows(), name)])[0])

    def update(self, request: Request, name: str) -> Response:
        entry, name = saving.entry_from(self.table, self.body()), name.strip()
        if str(entry.get("name", name)).strip().lower() != name.lower():
            raise invalid({"name": ["The name is the one in the URL. Only the admin can rename."]})
        with transaction.atomic():
            # The config file and the admin take this lock too. The row's own lock makes workers wait, so
            # that saving the whole row cannot undo their writes.
            lock("apply")
            # Found first, because the search for a name that is not ASCII would lock every row.
            found = find_named(self.rows(), name)
            row = found and self.rows().select_for_update(no_key=True).filter(pk=found.pk).first()
            row = row or self.table.model(name=name)
            saved = saving.save(self.table, row, entry, self.key.actor)
            [answer] = self.describe([row])
        if saved.warnings:
            answer["warnings"] = saved.warnings
        return Response(answer, 201 if saved.created else 200)

    def destroy(self, request: Request, name: str) -> Response:
        self.delete_row(find(self.rows(), name))
        return Response(status=204)


class Integrations(Records):
    table = TABLES["integrations"]

    def delete_row(self, row: Any) -> None:
        erasure.delete_integration(row, actor=self.key.actor)


class Agents(Records):
    table = TABLES["agents"]

    def delete_row(self, row: Any) -> None:
        erasure.delete_agent(row, actor=self.key.actor)


class Listeners(Records):
    table = TABLES["listeners"]


class Schedules(Records):
    table = TABLES["schedules"]


class ConnectArguments(Arguments):
    return_url = serializers.CharField(
        required=False,
        max_length=2000,
        help_text="Where the person's browser goes after they have signed in.",
    )


class ConnectLink(TypedDict):
    url: str
    expires_at: str


class LoginCheck(TypedDict):
    protocol: str
    ok: bool
    text: str


class ConnectionTest(TypedDict):
    ok: bool
    text: str
    checks: list[LoginCheck]


class Accepted(TypedDict):
    ok: bool


class Inboxes(Records):
    table = TABLES["inboxes"]

    def delete_row(self, row: Any) -> None:
        erasure.delete_inbox(row, actor=self.key.actor)

    def test(self, request: Request, name: str) -> Response:
        inbox = find(self.rows(), name)
        if inbox.kind != Inbox.Kind.IMAP:
            raise invalid({"name": ["Only an IMAP mailbox has a connection to test."]})
        with long_wait():
            checks = connection_test.run(inbox, {})
        works, text = connection_test.summary(checks)
        result: ConnectionTest = {
            "ok": works,
            "text": text,
            "checks": [{"protocol": one.protocol, "ok": one.ok, "text": one.text} for one in checks],
        }
        return Response(result)

    def poll(self, request: Request, name: str) -> Response:
        inbox = find(self.rows(), name)
        if inbox.awaits_consent:
            raise invalid({"name": ["This mailbox is not polled until someone has signed in to it."]})
        if not polls.mailboxes().filter(pk=inbox.pk).exists():
            raise invalid({"name": ["Only an IMAP mailbox that is switched on is polled."]})
        polls.request_poll(inbox)
        return Response(Accepted(ok=True))

    def connect(self, request: Request, name: str) -> Response:
        return_url = validate(ConnectArguments, self.body()).get("return_url", "")
        try:
            link = links.create(find(self.rows(), name), actor=self.key.actor, return_url=return_url)
        except UserFacingError as error:
            raise invalid({"oauth_app": [str(error)]}) from None
        return Response(ConnectLink(url=link.url, expires_at=iso(link.expires_at)))
