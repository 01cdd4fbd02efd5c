import pytest

from activity.models import Listener
from integrations.admin.markup import page_of
from integrations.fields import AllowlistField, HostsField
from integrations.lib.addresses import BadAddress, parse_allowlist
from tests.support.visitor import admin_pages, errors

BOTH = ["ann@example.com", "bob@example.com"]


def test_every_list_of_addresses_takes_a_pasted_list_or_names_the_bad_entry(admin, give_agent):
    give_agent(admin, "apricot")
    fields = [
        (model.objects.latest("pk"), field.name)
        for model in admin_pages()
        for field in model._meta.fields
        if isinstance(field, AllowlistField) and not isinstance(field, HostsField)
    ]
    fields = [(row, name) for row, name in fields if name in admin.values(page_of(row))]
    assert (Listener.objects.get(), "senders") in fields and len(fields) >= 5
    for row, name in fields:
        admin.save(row, **{name: '* ANN@example.com;\r\n- "Doe, Bob" <bob@example.com>,'})
        assert getattr(row, name) == BOTH
        refused = admin.submit(page_of(row), **{name: "ann@example.com, bob@@example.com"})
        assert "'bob@@example.com'" in errors(refused)[name]


def test_a_list_of_hosts_takes_bullets(admin, give_agent):
    agent = give_agent(admin, "apricot").agent.row
    admin.save(agent, attachment_hosts="* a.example\r\n- b.example")
    assert agent.attachment_hosts == ["a.example", "b.example"]


@pytest.mark.parametrize(
    "pasted",
    [
        "Ann@Example.com; BOB@example.com;",
        "Lee, Ann <ann@example.com>; O'Neil, Bob J. <bob@example.com>",
        "• Lee, Ann <ann@example.com>\n• van Dyk, Bob <bob@example.com>",
        "“Lee, Ann” <ann@example.com>, “Bob” <bob@example.com>",
        "Ann <ann@example.com> Bob <bob@example.com>",
        "Ann <ann@example.com>\tbob@example.com",
        "'ann@example.com'; \"bob@example.com\"",
        "● ann@example.com\n\uf0b7\tbob@example.com",
        "1. ann@example.com\n2) <mailto:bob@example.com>",
        "\ufeffann@example.com\u200b，\u00a0bob@example.com",
    ],
)
def test_the_ways_in_which_people_paste_a_list(pasted):
    assert parse_allowlist(pasted) == BOTH


@pytest.mark.parametrize(
    ("pasted", "named"),
    [
        ("example.com, Ann <ann@example.com>", "'example.com' has no @"),
        ("carl\nAnn <ann@example.com>", "'carl' has no @"),
        ("carl, ann@example.com", "'carl' has no @"),
        ("Ann <ann@example.com> *", "could mean anyone"),
        ('"*"', "could mean anyone"),
        ("ann@example.com, b\x07b@example.com", "b@example.com"),
    ],
)
def test_no_entry_is_dropped_or_widened_silently(pasted, named):
    with pytest.raises(BadAddress, match=named):
        parse_allowlist(pasted)
