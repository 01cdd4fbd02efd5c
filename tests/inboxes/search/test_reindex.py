"""Outdated search entries are rebuilt in the background, and their mail stays findable meanwhile."""

import pytest
import Stemmer
from django.core.exceptions import ValidationError
from django.db import connection

from inboxes import tasks
from inboxes.models import Inbox, Message, Words
from inboxes.models.inbox import LANGUAGES
from inboxes.search import reindex, words
from tests.inboxes.search.test_language import assert_finds
from tests.support.calls import mail
from tests.support.erasure import empty_inbox

pytestmark = pytest.mark.every_database


def make_entries_old():
    """Give the stored mail the entries that release 0.1 made."""
    for message in Message.objects.all():
        exact = " ".join(words.exact_words(f"{message.subject}\n{message.content.text}"))
        Words.objects.filter(pk=message.pk).update(
            words=exact, ordered_words=None, inbox_id=None, language=None
        )


def test_old_mail_is_found_before_during_and_after_the_rebuild(new_agent, monkeypatch):
    monkeypatch.setattr(reindex, "BATCH", 1)
    agent = new_agent()
    agent.receive(mail("A bill", "The old boilers in the café 東京", "Bo <bo@example.net>", {"a.csv": "x"}))
    agent.receive(mail("B", "Soup"))
    make_entries_old()
    agent.receive(mail("C", "One boiler"))
    stored = list(Message.objects.order_by("pk").values())
    always = {
        "boilers": "CA", "café": "A", '"old boilers"': "A", "東京": "A", "from:bo@example.net": "A",
        "-soup": "CA", "subject:bill": "A", "filename:csv": "A", "has:attachment": "A",
        "to:example.com soup": "B",
    }  # fmt: skip
    for remaining in (2, 1, 0):
        assert reindex.remaining() == remaining
        assert_finds(agent, always)
        assert agent.subjects(query="café") == ["A bill"] and agent.subjects(query="cafe") == []
        assert reindex.rebuild_batch() == bool(remaining)
    assert_finds(agent, {"boiler": "CA", "cafe": "A", '"boilers old"': "", "bo": "A"})
    assert list(Message.objects.order_by("pk").values()) == stored


def test_changing_the_language_rebuilds_only_that_inbox(new_agent, admin):
    agent, other = new_agent(), new_agent()
    for one in (agent, other):
        one.receive(mail("Rechnungen", "repaired"))
    for language, expected in (("german", ["R", ""]), ("english", ["", "R"])):
        admin.save(agent.inbox, language=language)
        assert reindex.remaining() == 1
        assert_finds(agent, {"rechnungen": "R"})
        tasks.rebuild_search_entries.run()
        assert reindex.remaining() == 0
        assert_finds(agent, dict(zip(["rechnung", "repair"], expected, strict=True)))


def test_only_languages_with_a_stemmer_are_accepted(database):
    assert set(LANGUAGES) <= set(Stemmer.algorithms())
    with pytest.raises(ValidationError, match="language"):
        Inbox(name="a", language="klingon").full_clean()


def test_deleting_rebuilt_mail_leaves_nothing_in_the_index(new_agent):
    agent = new_agent()
    agent.receive(mail("Invoices"))
    make_entries_old()
    tasks.rebuild_search_entries.run()
    empty_inbox(agent.inbox)
    assert not Words.objects.exists()
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("SELECT rowid FROM inboxes_words_index('invoices OR §invoic OR subject§invoic')")
            assert cursor.fetchall() == []
