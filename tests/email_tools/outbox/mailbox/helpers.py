from email_tools.models import OutboundMessage, Suppression
from email_tools.outbox.worker import SendDispatcher
from integrations.models import Integration
from tests.support.calls import ADA
from tests.support.inprocess import pass_time


def send(desk, **arguments):
    """Send a mail, make one attempt, and return its id."""
    message_id = desk.send(**{"to": ADA, **arguments})["message_id"]
    SendDispatcher(row(message_id).integration_id).run()
    return message_id


def retry():
    pass_time(minutes=10)
    for integration_id in list(Integration.objects.values_list("pk", flat=True)):
        SendDispatcher(integration_id).run()


def row(message_id):
    return OutboundMessage.objects.get(uid=message_id)


def fates(desk, message_id):
    recipients = desk.call("check_email_status", message_id=message_id)["recipients"]
    return {one["address"]: one["status"] for one in recipients}


def events(desk, message_id, type):
    return [
        one for one in desk.call("check_email_status", message_id=message_id)["events"] if one["type"] == type
    ]


def suppressed():
    return set(Suppression.objects.values_list("address", flat=True))
