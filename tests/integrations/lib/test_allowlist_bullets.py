"""`*` allows everyone, so it counts only as an entry of its own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from config.provisioning.file import BadConfig
from integrations.lib.addresses import ANYONE, BadAddress, parse_allowlist
from tests.support.inprocess import apply

ENTRIES = {
    "ann@example.com": "ann@example.com",
    "Bob <BOB@example.com>": "bob@example.com",
    '"A * B" <c@example.com>': "c@example.com",
    "@example.org": "@example.org",
    "*@example.net": "@example.net",
}
BULLETS = ["", "* ", "*\t", "*\xa0", "  * ", "- ", "+ ", "• ", "•", "– ", "1. ", "12) "]
lines = st.lists(st.tuples(st.sampled_from(BULLETS), st.sampled_from(list(ENTRIES))), min_size=1, max_size=5)


@given(lines, st.sampled_from(["\n", "\r\n", ", ", ";", "\n\n"]))
def test_a_bullet_list_gives_its_entries_and_nothing_else(lines, separator):
    expected = list(dict.fromkeys(ENTRIES[entry] for _, entry in lines))
    typed = [bullet + entry for bullet, entry in lines]
    assert parse_allowlist(separator.join(typed)) == parse_allowlist(typed) == expected


@given(
    st.lists(st.sampled_from(["*", "*", " ", "\t", "\n", ",", "-", "a@example.com"]), max_size=8).map("".join)
)
def test_anyone_is_allowed_only_by_a_star_that_stands_alone(typed):
    try:
        allowed = parse_allowlist(typed)
    except BadAddress:
        return
    assert (ANYONE in allowed) == ("*" in [entry.strip() for entry in typed.replace(",", "\n").split("\n")])


@pytest.mark.parametrize(
    "typed", ["*", " * ", "a@example.com, *", "*\na@example.com", ["* a@example.com", "*"]]
)
def test_a_star_of_its_own_allows_anyone(typed):
    assert ANYONE in parse_allowlist(typed)


@pytest.mark.parametrize("typed", ["a@example.com *", "* *", "- *", "* a@example.com\n* "])
def test_a_star_that_may_be_an_empty_bullet_is_refused(typed):
    with pytest.raises(BadAddress, match="anyone"):
        parse_allowlist(typed)


def test_a_bullet_list_that_lost_its_line_breaks_gives_its_entries():
    assert parse_allowlist("* a@example.com * b@example.com") == ["a@example.com", "b@example.com"]


def test_the_config_file_reads_bullets_too(new_agent):
    agent = new_agent(
        allowlist=["* ann@example.com"], integration={"allowlist": "* @example.com\n* @example.org"}
    )
    assert agent.row.allowlist == ["ann@example.com"]
    assert agent.row.integration.allowlist == ["@example.com", "@example.org"]
    with pytest.raises(BadConfig, match="allowlist"):
        apply(agents=[{"name": agent.name, "allowlist": ["ann@example.com *"]}])
