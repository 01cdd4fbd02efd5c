from email.utils import getaddresses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from email_tools.models import OutboundMessage
from email_tools.policy import recipients
from integrations.lib.addresses import BadAddress, matches, parse, parse_allowlist, split
from integrations.lib.errors import Refusal
from integrations.models import Agent, Integration

DOMAINS = ["example.org", "sub.example.org", "notexample.org", "example.org.example.net"]
addresses = st.builds("{}@{}".format, st.sampled_from(["a", "b", "a.b+c"]), st.sampled_from(DOMAINS))
entries = st.lists(
    st.one_of(addresses, st.sampled_from(["*", *(f"@{name}" for name in DOMAINS)])), max_size=3
)
PIECES = ["a@example.org", "x@example.edu", "Ada", *'<>",;:()\\@%! \t\n', "=?utf-8?q?", "?=", "＠", "，"]


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (" Pat <PAT@Example.NET> ", "pat@example.net"),
        ("Dr. José Müller <j@example.org>", "j@example.org"),
        ("Doe, Jane <j@example.org>", "j@example.org"),
        ("j@example.org <J@example.org>", "j@example.org"),
        ('"a@example.org" <x@example.edu>', "x@example.edu"),
        ("mailto:a@example.org", "a@example.org"),
        ("a@BÜCHER.example", "a@xn--bcher-kva.example"),
    ],
)
def test_an_address_has_one_form(typed, address):
    assert parse(typed) == address


@pytest.mark.parametrize(
    "typed",
    [
        *("", "nobody", "a@b", "a@example.org, b@example.org", "x@example.edu <a@example.org>"),
        *("a@example.org\r\nBcc: x@example.edu", "x@example.edu@example.org", "x%example.edu@example.org"),
        *('"x@example.edu"@example.org', "=?utf-8?q?x=40example.edu?=@example.org", "\u212a@example.org"),
        *("a@example.org\0", "a\ud800@example.org", "a" * 100_000),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_what_is_not_one_address_is_refused(typed):
    with pytest.raises(BadAddress):
        parse(typed)


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=40))
def test_whatever_is_accepted_is_one_address_to_a_mail_parser_too(typed):
    try:
        address = parse(typed)
    except BadAddress:
        return
    assert getaddresses([address]) == [("", address)]
    assert parse(address) == address and address.isascii() and address.count("@") == 1


def test_lists_are_split_outside_quotes():
    assert split('"Doe, J" <j@example.org>; b@example.org,\n') == [
        '"Doe, J" <j@example.org>',
        "b@example.org",
    ]


def test_allowlists_take_what_people_paste():
    pasted = " @Example.org; Pat <PAT@example.net>,\n*@bücher.example a@example.com @example.org"
    assert parse_allowlist(pasted) == [
        "@example.org",
        "pat@example.net",
        "@xn--bcher-kva.example",
        "a@example.com",
    ]
    with pytest.raises(BadAddress, match=r"write @example\.org"):
        parse_allowlist("Example.org")


def test_a_domain_entry_matches_that_domain_alone():
    assert [matches(f"a@{domain}", ["@example.org"]) for domain in DOMAINS] == [True, False, False, False]


@given(
    st.lists(addresses, min_size=1, max_size=4),
    addresses,
    addresses | st.just(""),
    entries,
    entries,
    st.booleans(),
    st.sets(addresses, max_size=2),
)
def test_a_mail_passes_exactly_when_every_recipient_passes_all_three_rules(
    to, owner, subscriber, agent_list, account_list, confined, suppressed
):
    def listed(address, allowlist):
        return any(e == "*" or e == address or (e[0] == "@" and address.endswith(e)) for e in allowlist)

    expected = all(
        (address in (owner, subscriber) or (not confined and listed(address, agent_list)))
        and (not account_list or listed(address, account_list))
        and address not in suppressed
        for address in to
    )
    message = OutboundMessage(
        agent=Agent(owner_email=owner, allowlist=agent_list), integration=Integration(allowlist=account_list),
        subscriber=subscriber, confined=confined, to=to[0], cc=to[1:2], bcc=to[2:],
    )  # fmt: skip
    try:
        recipients.check(message, suppressed)
    except Refusal:
        assert not expected
    else:
        assert expected
