"""The README's and the guide's config for a shared mailbox, run against servers on loopback."""

import re
import tomllib
from pathlib import Path

import pytest

from inboxes.models import Inbox
from inboxes.presets import PRESETS
from inboxes.sync import polls
from inboxes.writeback import dispatcher
from tests.support.calls import ADA, mail, unique
from tests.support.inprocess import ClientCalls, apply, work
from tests.support.person import DRAFTS, SENT

ROOT = Path(__file__).parent.parent
GUIDE = "docs/shared-mailbox.md"


@pytest.mark.parametrize("page", ["README.md", GUIDE])
def test_the_example_gives_an_agent_whose_reply_a_person_sends(database, page, submission, person):
    tables = tomllib.loads(re.search(r"```toml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1])
    key = tables["agents"][0]["keys"][0]["key_env"] = unique("key")
    apply(**tables)  # As it is written. Applying connects nowhere.
    tables["inboxes"][0] |= person.mailbox | submission.inbox_keys
    apply(**tables)
    agent = ClientCalls("", key, "support", "", "")

    polls.poll(polls.mailboxes(), Inbox.objects.get().pk)
    person.deliver(mail("Help"))
    assert polls.poll(polls.mailboxes(), Inbox.objects.get().pk) == polls.Result(stored=1)
    [thread] = agent.call("list_threads")["threads"]
    reply = agent.call("reply_email", id=thread["id"], body_text="We are looking into it.")
    dispatcher.run(Inbox.objects.get().pk)
    work()
    [draft] = person.list(DRAFTS)
    assert (reply["status"], draft.mail["To"], submission.sent) == ("draft", ADA, [])

    person.move(DRAFTS, "Re: Help", SENT)
    polls.poll(polls.mailboxes(), Inbox.objects.get().pk)
    assert agent.call("check_email_status", message_id=reply["message_id"])["status"] == "sent"


def test_the_guide_lists_every_preset_as_it_is():
    guide = (ROOT / GUIDE).read_text().replace("`", "")
    for name, one in PRESETS.items():
        row = f"| {name} | {one.host} | {one.smtp_host} | {one.smtp_security} | {one.trusted_authserv_id} |"
        assert row.replace("|  |", "| |") in guide
