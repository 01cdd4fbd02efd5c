"""The routes about one person's address: suppressing it, and erasing their mail."""

from django.db import transaction
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from activity.log import record_change
from config.api.base import ManagementViewSet
from config.api.paging import PageArguments, page
from config.api.records import Accepted
from email_tools import erasure
from email_tools.models import Suppression
from email_tools.tools.arguments.base import Arguments, Line, Parsed, validate
from integrations.lib import addresses
from integrations.lib.errors import not_found
from integrations.lib.times import iso


class AddressArguments(Arguments):
    address = Parsed(addresses.parse, help_text="One email address.")


class ErasureArguments(Arguments):
    # The erasure parses it, because mail can come from an address that Mailward would not send to.
    address = Line(max_length=1000, help_text="The person's email address.")


class SuppressionArguments(Arguments):
    reason = Line(required=False, max_length=1000, help_text="Why nobody may mail this address.")


class SuppressedAddress(TypedDict):
    address: str
    reason: str
    # The mail whose bounce or complaint caused it.
    message_id: str | None
    created_at: str


def _describe(row: Suppression) -> SuppressedAddress:
    return {
        "address": row.address,
        "reason": row.reason,
        "message_id": str(row.mail_id) if row.mail_id else None,
        "created_at": iso(row.created_at),
    }


def _parse(address: str) -> str:
    return str(validate(AddressArguments, {"address": address})["address"])


def _find(address: str) -> Suppression:
    # The exact text is tried first, because a provider may have reported an address that is not valid.
    rows = Suppression.objects
    if row := rows.filter(address=address).first() or rows.filter(address=_parse(address)).first():
        return row
    raise not_found("suppression", "Use an address from the list.")


class Suppressions(ManagementViewSet):
    def list(self, request: Request) -> Response:
        arguments = self.query(PageArguments)
        return page(Suppression.objects.all(), arguments, lambda rows: [_describe(row) for row in rows])

    def retrieve(self, request: Request, address: str) -> Response:
        return Response(_describe(_find(address)))

    def update(self, request: Request, address: str) -> Response:
        reason = validate(SuppressionArguments, self.body()).get("reason")
        with transaction.atomic():
            row, created = Suppression.objects.select_for_update().get_or_create(
                address=_parse(address), defaults={"reason": reason or "Added through the management API."}
            )
            if created:
                record_change(self.key.actor, "suppression", row.address, {"added": True})
            elif reason and reason != row.reason:
                row.reason = reason
                row.save(update_fields=["reason"])
                record_change(self.key.actor, "suppression", row.address, {"reason": "changed"})
        return Response(_describe(row), 201 if created else 200)

    def destroy(self, request: Request, address: str) -> Response:
        with transaction.atomic():
            row = _find(address)
            record_change(self.key.actor, "suppression", row.address, {"cleared": True})
            row.delete()
        return Response(status=204)


class Erasures(ManagementViewSet):
    def create(self, request: Request) -> Response:
        erasure.erase_address(validate(ErasureArguments, self.body())["address"], actor=self.key.actor)
        return Response(Accepted(ok=True), 202)
