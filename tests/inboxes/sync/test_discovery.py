"""How a mailbox's special folders are found."""

import pytest

from inboxes.imap import ListedFolder, folder_roles
from inboxes.models import Inbox
from inboxes.sync import polls


def listed(*lines):
    """Folders from lines such as `Sent|\\sent`."""
    pairs = [line.partition("|")[::2] for line in lines]
    return [
        ListedFolder(name, "." if "." in name else "/", frozenset(marks.split())) for name, marks in pairs
    ]


@pytest.mark.parametrize(
    ("role", "folders", "gmail", "expected"),
    [
        ("sent", ["Sent", "Postausgang|\\sent"], False, "Postausgang"),
        ("sent", ["Old|\\sent", "Sent Items|\\sent"], False, "Sent Items"),
        ("sent", ["INBOX.Sent Messages", "INBOX.sent"], False, "INBOX.sent"),
        ("sent", ["Projects/Sent", "Sentinel"], False, None),
        ("drafts", ["ENTWÜRFE"], False, "ENTWÜRFE"),
        ("archive", ["Archive", "[Gmail]/Alle Nachrichten|\\all"], True, "[Gmail]/Alle Nachrichten"),
        ("archive", ["Everything|\\all"], False, None),
    ],
)
def test_a_mark_goes_before_a_usual_name(role, folders, gmail, expected):
    assert folder_roles.best_for(role, listed(*folders), gmail=gmail) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("bills", "bills"), ("BILLS", None), ("work/tax", "INBOX.Work.Tax"), ("inbox", "INBOX")],
)
def test_a_sloppy_name_is_taken_if_only_one_folder_fits(name, expected):
    assert folder_roles.named(listed("Bills", "bills", "INBOX.Work.Tax"), name) == expected


def test_polls_keep_the_rows_up_to_date(new_agent, person):
    def roles():
        assert not polls.poll(polls.mailboxes(), agent.inbox.pk).failed
        return dict(agent.inbox.folders.values_list("role", "name"))

    person.create('Erledigt "2026" & älter')
    agent = new_agent(inbox=person.mailbox | {"sync": "read"})
    assert roles() == {"main": "INBOX", "sent": "Sent", "drafts": "Drafts", "archive": "Archive"}
    Inbox.objects.update(archive_folder='Erledigt "2026" & älter', drafts_folder="Nowhere")
    assert roles() == {"main": "INBOX", "sent": "Sent", "archive": 'Erledigt "2026" & älter'}
    assert "drafts folder 'Nowhere' does not exist" in agent.inbox.last_error
