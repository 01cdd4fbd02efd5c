"""The hand-written SQL must read and write exactly what the ORM does."""

import uuid
from datetime import UTC, datetime

import pytest
from django.db import transaction

from activity.models import Activity
from email_tools.models import OutboundMessage
from inboxes.models import SentThreadKey
from integrations.lib import plain_sql
from integrations.lib.plain_sql import Select
from integrations.models import Agent, ApiKey

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.every_database]


@pytest.fixture
def agent(new_agent):
    return new_agent()


def stored(row):
    values = {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}
    return {name: (value, type(value)) for name, value in values.items()}


def test_rows_and_their_relations_load_as_with_the_orm(agent):
    agent.send(cc=["owner"], headers={"X-Note": "é"})
    [mail] = Select(OutboundMessage, "agent", "agent__integration", "run").where("t.id > %s", 0)
    expected = OutboundMessage.objects.get()
    assert stored(mail) == stored(expected)
    assert OutboundMessage.agent.is_cached(mail) and Agent.integration.is_cached(mail.agent)
    assert stored(mail.agent) == stored(expected.agent)
    assert stored(mail.agent.integration) == stored(expected.agent.integration)
    assert mail.run is None
    assert [stored(key) for key in Select(ApiKey).where("t.active")] == [stored(ApiKey.objects.get())]


def test_a_deferred_field_loads_when_it_is_read(agent):
    agent.send(body_text="Later")
    with transaction.atomic():
        [mail] = Select(OutboundMessage, defer=["text"]).where("t.id > %s", 0, lock="FOR UPDATE")
    assert mail.get_deferred_fields() == {"text"}
    assert mail.text == "Later"


def test_inserted_rows_get_their_own_ids_also_across_statements(monkeypatch):
    monkeypatch.setattr(plain_sql, "_MAX_VALUES", 20)
    entries = [
        Activity(type="email.sent", data={"number": number}, mail_id=uuid.uuid4() if number % 2 else None)
        for number in range(7)
    ]
    plain_sql.insert(entries)
    assert [stored(Activity.objects.get(pk=entry.pk)) for entry in entries] == list(map(stored, entries))


def test_a_conflict_is_ignored_on_request(agent):
    first, second = uuid.uuid4(), uuid.uuid4()
    digest, agent_id = uuid.uuid4(), Agent.objects.get().pk
    for thread_id in (first, second):
        key = SentThreadKey(digest=digest, agent_id=agent_id, thread_id=thread_id)
        plain_sql.insert([key], ignore_conflicts=True)
    assert SentThreadKey.objects.get().thread_id == first


@pytest.mark.parametrize("count", [1, 3])
def test_an_update_stores_only_the_named_fields_of_its_rows(count):
    entries = Activity.objects.bulk_create([Activity(type="email.sent") for _ in range(count + 1)])
    at = datetime(2020, 1, 2, 3, 4, 5, 6, tzinfo=UTC)
    for entry in entries:
        entry.data, entry.at, entry.actor = {"id": entry.pk}, at, "not stored"
    plain_sql.update(entries[:count], ["data", "at"])
    changed = Activity.objects.filter(at=at).order_by("pk").values_list("data", "actor")
    assert list(changed) == [({"id": entry.pk}, "") for entry in entries[:count]]
