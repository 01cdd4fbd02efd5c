"""Runs the real views and dispatchers in the test process. The test acts as the worker and the clock."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

from django.db import connection, models
from django.db.models import F
from django.test import Client

from activity import schedules
from activity.models import Activity, WebhookDelivery
from activity.webhooks import delivery
from config.provisioning.file import apply_tables
from email_tools.erasure import worker as erasures
from email_tools.models import Action, OutboundMessage, RateWindow
from email_tools.outbox import sweep
from email_tools.outbox.fetching import FetchDispatcher
from email_tools.outbox.reconcile import ReconcileDispatcher
from email_tools.outbox.worker import SendDispatcher
from inboxes.inbound.pending_fetches import PendingFetchDispatcher
from inboxes.models import Inbox, MailboxJob, PendingFetch
from integrations.models import Agent, Endpoint, Integration, RunToken
from tests.support.calls import FROM, OWNER, Calls, generate_secret, unique

SIGNING_SECRET = generate_secret()


class ClientCalls(Calls):
    def request(self, method, path, data=None, headers=None):
        headers = dict(headers or {})
        content_type = headers.pop("Content-Type", "application/octet-stream")
        return Client().generic(method, path, data or b"", content_type, headers=headers)

    @property
    def row(self):
        return Agent.objects.get(name=self.name)

    @property
    def inbox(self):
        return Inbox.objects.get(name=self.name)


def apply(**tables):
    """Apply config tables in which each `_env` key holds the secret itself."""
    secrets = {}

    def with_variables(entry):
        for key in [key for key in entry if key.endswith("_env")]:
            secrets[name := f"SECRET_{len(secrets)}"] = entry[key]
            entry = {**entry, key: name}
        return {**entry, "keys": [*map(with_variables, entry["keys"])]} if "keys" in entry else entry

    tables = {name: [*map(with_variables, entries)] for name, entries in tables.items()}
    with mock.patch.dict(os.environ, secrets):
        return apply_tables(tables)


def make_agent(provider, integration=None, inbox=None, key=None, **agent):
    """Create an agent, integration and inbox with one name. Each dict overrides config keys of its row."""
    name, api_key, inbound, events = unique("agent"), unique("key"), unique("in"), unique("events")
    hooks = {"signing_secret_env": SIGNING_SECRET}
    apply(
        integrations=[{
            "name": name, "provider": "postmark", "from_address": FROM, "api_url": provider.url,
            "api_key_env": unique("provider"), "events_token_env": events, **hooks, **(integration or {}),
        }],
        inboxes=[{
            "name": name, "kind": "raw", "token_env": inbound, "integration": name, **hooks, **(inbox or {}),
        }],
        agents=[{
            "name": name, "owner_email": OWNER, "integration": name, "inboxes": [name],
            "keys": [{"name": name, "key_env": api_key, **(key or {})}], **agent,
        }],
    )  # fmt: skip
    return ClientCalls("", api_key, name, inbound, events)


def work():
    """Run all background work that is due, as beat and the workers would."""
    erasures.run_due()
    sweep.sweep()
    schedules.fire_due()
    for dispatcher, model in (
        (FetchDispatcher, Integration),
        (SendDispatcher, Integration),
        (ReconcileDispatcher, Integration),
        (PendingFetchDispatcher, Inbox),
    ):
        for pk in list(model.objects.values_list("pk", flat=True)):
            dispatcher(pk).run()
    for pk in list(Endpoint.objects.values_list("pk", flat=True)):
        delivery.DeliveryDispatcher(pk).run()


def at_once(functions):
    """Call the functions at the same time, each in its own thread with its own database connection."""
    start = threading.Barrier(len(functions))

    def call(function):
        try:
            connection.ensure_connection()
            start.wait()
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(functions)) as threads:
        return list(threads.map(call, functions))


def pass_time(**duration):
    """Let time pass, by moving the stored times of work and of credentials back."""
    for model in (
        OutboundMessage,
        WebhookDelivery,
        PendingFetch,
        MailboxJob,
        Action,
        RunToken,
        Integration,
        RateWindow,
    ):
        times = [field.name for field in model._meta.fields if isinstance(field, models.DateTimeField)]
        model.objects.update(**{name: F(name) - timedelta(**duration) for name in times})


def logged(type):
    return list(Activity.objects.filter(type=type).order_by("pk"))
