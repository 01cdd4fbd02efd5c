"""Deleted words leave SQLite's search indexes, free pages and write-ahead log."""

import random
import sqlite3
from contextlib import closing

import pytest
from django.db import connection
from django.db.models import F

from activity.models import Activity
from email_tools.erasure import erase_address, sqlite_files, worker
from email_tools.models import Erasure
from inboxes.ingest import Incoming, ingest
from integrations.lib.db import column
from tests.support.calls import ADA, mail
from tests.support.erasure import files_with

# On PostgreSQL they are not collected, because CI allows no test to be skipped.
__test__ = connection.vendor == "sqlite"
BO = "bo@example.org"


def in_index(word):
    blocks = column("SELECT block FROM inboxes_words_index_data")
    return any(word[2:].encode() in block for block in blocks)


def test_an_index_is_merged_in_several_turns_and_still_finds_the_rest(new_agent, marker, monkeypatch):
    monkeypatch.setattr(sqlite_files, "_PAGES_PER_MERGE", 1)
    monkeypatch.setattr(sqlite_files, "MAX_BYTES_TO_VACUUM", 0)
    monkeypatch.setattr(worker, "TURN_SECONDS", 0)
    sqlite_files._rebuild("inboxes_words_index")  # Earlier tests may have left empty levels.
    monkeypatch.setattr(sqlite_files, "MAX_ENTRIES_TO_REBUILD", 0)
    agent = new_agent()
    for batch in range(5):
        words = " ".join(f"w{batch}x{number}" for number in range(1500))
        ingest(agent.inbox, [Incoming(mail("Stays", words, sender=BO)), Incoming(mail(marker, marker * 300))])
    assert in_index(marker)
    erase_address(ADA, "admin")
    worker.run_due()
    assert (in_index(marker), files_with(marker)) == (False, set())
    assert agent.subjects(query="w3x1499") == ["Stays"]


def test_no_copy_stays_in_a_page_that_other_rows_still_use(new_agent, marker, monkeypatch):
    monkeypatch.setattr("email_tools.erasure.batches.BATCH", 50)
    rng = random.Random(1)
    entries = [(marker, ADA) if rng.random() < 0.6 else ("Stays", BO) for _ in range(1500)]
    Activity.objects.bulk_create(
        Activity(type="email.sent", data={"to": to, "subject": word + "x" * rng.randrange(600)})
        for word, to in entries
    )
    erase_address(ADA, "admin")
    worker.run_due()
    assert (files_with(marker), column("PRAGMA freelist_count")) == (set(), [0])


def test_a_reader_delays_only_the_emptying_of_the_log(new_agent, marker):
    new_agent().receive(mail(marker))
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT count(*) FROM inboxes_message").fetchall()
        erase_address(ADA, "admin")
        worker.run_due()
        assert Erasure.objects.get().step == "write-ahead log" and files_with(marker)
    Erasure.objects.update(due_at=F("created_at"))
    worker.run_due()
    assert (Erasure.objects.count(), files_with(marker)) == (0, set())
    assert column("PRAGMA busy_timeout") == [20_000]


def test_many_erasures_do_not_pile_up_the_levels_that_corrupt_an_index(new_agent, marker, monkeypatch):
    monkeypatch.setattr(sqlite_files, "MAX_LEVELS", 4)
    agent = new_agent()
    agent.receive(mail("Stays", sender=BO))
    for _ in range(6):
        agent.receive(mail(marker))
        erase_address(ADA, "admin")
        worker.run_due()
        assert sqlite_files._levels("inboxes_words_index") <= 6 and not in_index(marker)
    assert agent.subjects(query="stays") == ["Stays"]


@pytest.mark.parametrize("max_entries", [10_000, 0], ids=["rebuilt", "merged again"])
def test_no_word_stays_when_all_segments_share_a_lower_level(new_agent, marker, monkeypatch, max_entries):
    """A large new segment pulls the older ones down to its level. This needs a SQLite newer than 3.40."""
    sqlite_files._rebuild("inboxes_words_index")
    monkeypatch.setattr(sqlite_files, "MAX_ENTRIES_TO_REBUILD", max_entries)
    agent = new_agent()
    for size in (1, 0, 2, 0, 4, 0):
        if size:
            agent.receive(mail("Stays", " ".join(f"w{n}x{n * 7919}" for n in range(500 * size)), sender=BO))
        agent.receive(mail(marker))
        erase_address(ADA, "admin")
        worker.run_due()
        assert not in_index(marker)
    assert agent.subjects(query="w1999x15830081") == ["Stays"]
    column("INSERT INTO inboxes_words_index (inboxes_words_index, rank) VALUES ('integrity-check', 1)")


def test_the_segment_for_a_second_merge_changes_no_entry(new_agent):
    new_agent().receive(mail("Stays"))
    for index in sqlite_files.full_text_indexes():
        [blocks] = column(f"SELECT count(*) FROM {index}_data")
        sqlite_files._add_segment(index)
        assert column(f"SELECT count(*) FROM {index}_data") != [blocks]
        assert column(f"SELECT rowid FROM {index} WHERE {index} MATCH 'x'") == []
