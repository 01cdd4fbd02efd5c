"""A config file with many agents. On SQLite, other writers wait for as long as it is applied."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from activity.models import Activity
from config.provisioning.batch import Batch
from config.provisioning.file import BadConfig, apply_tables
from email_tools.models import Tool
from integrations.models import Agent, ApiKey
from tests.support.calls import OWNER, unique

COUNT = 100


@pytest.fixture
def tables(database, monkeypatch):
    agents = []
    for number in range(COUNT):
        monkeypatch.setenv(f"KEY_{number}", unique())
        keys = [{"name": "main", "key_env": f"KEY_{number}"}]
        agents.append({"name": f"a{number}", "owner_email": OWNER, "inboxes": ["one"], "keys": keys})
    return {"inboxes": [{"name": name, "kind": "raw"} for name in ("one", "two")], "agents": agents}


@pytest.mark.parametrize("outcome", ["created", "unchanged"])
def test_it_takes_fewer_queries_than_there_are_agents(tables, outcome):
    if outcome == "unchanged":
        apply_tables(tables)
    with CaptureQueriesContext(connection) as queries:
        lines = apply_tables(tables)
    assert len(queries) < COUNT
    assert lines[2:5] == [f"agent a0: {outcome}", f"API key main: {outcome}", f"agent a1: {outcome}"]
    assert Agent.objects.filter(inboxes__name="one", keys__name="main").count() == COUNT
    assert Agent.objects.get(name="a99").tools.count() == Tool.objects.count()
    assert Activity.objects.filter(data__kind__in=["agent", "API key"]).count() == 2 * COUNT


def test_each_agent_gets_its_own_change_of_grants(tables):
    apply_tables(tables)
    tables["agents"][0] |= {"name": "A0", "inboxes": ["two"]}
    tables["agents"][1]["inboxes"] = []
    apply_tables(tables)
    inboxes = dict(Agent.objects.values_list("name", "inboxes__name"))
    assert (len(inboxes), inboxes["a0"], inboxes["a1"], inboxes["a2"]) == (COUNT, "two", None, "one")


def test_a_last_key_that_repeats_the_first_stores_nothing(tables):
    tables["agents"][-1]["keys"][0]["key_env"] = "KEY_0"
    with pytest.raises(BadConfig, match=r"number 100 \('a99'\).*has the same value"):
        apply_tables(tables)
    assert not (Agent.objects.exists() or ApiKey.objects.exists() or Activity.objects.exists())


@pytest.mark.every_database
def test_an_agent_that_someone_adds_meanwhile_gives_an_error_and_stores_nothing(tables, monkeypatch):
    write = Batch.write

    def write_after_a_rival(batch):
        if batch.table.model is Agent:
            Agent.objects.create(name="A7", owner_email=OWNER)
        write(batch)

    monkeypatch.setattr(Batch, "write", write_after_a_rival)
    with pytest.raises(BadConfig, match="Apply it again"):
        apply_tables(tables)
    assert not (Agent.objects.filter(name="a0").exists() or Activity.objects.exists())


@pytest.mark.every_database
def test_a_key_can_take_the_value_that_an_earlier_entry_gives_up(tables, monkeypatch):
    apply_tables(tables)
    digest = ApiKey.objects.get(agent__name="a0").digest
    monkeypatch.setenv("REPLACEMENT", unique())
    tables["agents"][0]["keys"][0]["key_env"] = "REPLACEMENT"
    tables["agents"][1]["keys"].append({"name": "second", "key_env": "KEY_0"})
    apply_tables(tables)
    assert ApiKey.objects.values_list("agent__name", "name").get(digest=digest) == ("a1", "second")


def test_two_entries_with_one_name_are_refused(tables):
    tables["agents"][-1]["name"] = " A0"
    with pytest.raises(BadConfig, match=r"number 100 .*An earlier entry has this name"):
        apply_tables(tables)
    assert not Agent.objects.exists()
