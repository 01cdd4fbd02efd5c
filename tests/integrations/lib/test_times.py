from datetime import UTC, date, datetime, timedelta
from email.utils import format_datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from integrations.lib.times import SECONDS_BY_UNIT, get_zone, iso, parse_time

BERLIN = get_zone("europe/BERLIN")
# It is already 31 March in Berlin, where the clocks went forward on the 29th.
NOW = datetime(2026, 3, 30, 22, 30, tzinfo=UTC)

zones = st.sampled_from(["UTC", "Europe/Berlin", "America/Santiago", "Pacific/Kiritimati"]).map(get_zone)
cases = st.sampled_from([str.lower, str.upper, str.title])
days = st.dates(date(1996, 1, 1), date(2100, 1, 1))

SPELLINGS = {
    "2026-03-30T22:00:00Z": ["today", " Today ", "2026-03-31", "20260331", "31.03.2026", "3/31/2026"],
    "2026-03-29T22:00:00Z": ["YESTERDAY", "2026/3/30", "Monday, March 30th, 2026", "30-Mar-2026"],
    "2026-03-30T13:00:00Z": ["yesterday at 3pm", "yesterday 15:00", "2026-03-30T15:00", "2026-03-30 3:00 PM"],
    "2026-03-30T06:00:00Z": ["2026-03-30 08:00 UTC+2", "2026/03/30 6:00 GMT", "2026-03-30T01:00-0500"],
    "2026-03-30T22:30:00Z": ["now", "0m"],
    "2026-03-30T21:30:00Z": ["an hour ago", "last hour", "PT1H", "now-1h", "60 min"],
    "2026-03-30T21:00:00Z": ["1.5h", "1h30m", "1 hour and 30 minutes ago"],
    "2026-03-16T22:30:00Z": ["2 weeks ago", "two weeks ago", "in the last 14 days", "P14D", "-2w"],
    "2026-02-27T23:30:00Z": ["1 month ago", "the past month", "P1M", "1mo"],
    "2026-02-28T23:00:00Z": ["March 2026"],
    "2026-04-03T22:00:00Z": ["04/04/2026"],
}


@pytest.mark.parametrize("expected", SPELLINGS)
def test_spellings_of_a_time(expected):
    for text in SPELLINGS[expected]:
        assert iso(parse_time(text, BERLIN, NOW)) == expected, text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2026", "ambiguous.*2026-03-04 or 2026-04-03"),
        ("3.4.2026 10:00", "ambiguous"),
        ("13/04/26", "year is unclear"),
        ("last month", "start of the previous month"),
        ("2026-03-10 08:00 CST", "zone is unclear"),
        ("2026-03-10 25:00", "time of day"),
        ("2026-02-30", "no such day"),
        ("1.5 months", "whole number"),
        ("9" * 90 + "d", "too far"),
        ("5000 years ago", "too far"),
        ("0001-01-01", "too far"),
        ("9" * 5000 + "d", "too long"),
        *[(text, "Give ISO 8601") for text in ("whenever", "7", "in 2 days", "1,5h", "March 4", "p", "")],
    ],
)
def test_an_unclear_time_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(text, BERLIN, NOW)


@given(
    st.integers(0, 9999),
    st.sampled_from(sorted(SECONDS_BY_UNIT)),
    st.sampled_from(["{}{}", " {} {} ", "{}  {} ago", "last {} {}", "-{}{}"]),
    cases,
    zones,
)
def test_a_span_is_elapsed_time_in_every_zone(number, unit, form, case, zone):
    name = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[unit[0]]
    assert NOW - parse_time(case(form.format(number, unit)), zone, NOW) == timedelta(**{name: number})


@given(days, st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y"]), cases, zones)
def test_a_date_is_the_first_moment_of_that_day_in_the_zone(day, form, case, zone):
    start = parse_time(case(day.strftime(form)), zone, NOW)
    assert (start - timedelta(seconds=1)).astimezone(zone).date() < start.astimezone(zone).date() == day


@given(days, st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"]))
def test_day_and_month_are_never_guessed(day, form):
    if day.day <= 12 and day.day != day.month:
        with pytest.raises(ValueError, match="ambiguous"):
            parse_time(day.strftime(form))
    else:
        assert parse_time(day.strftime(form)).date() == day


@given(st.integers(10**9, 4 * 10**9), st.sampled_from([datetime.isoformat, format_datetime]), zones, zones)
def test_a_time_with_an_offset_is_the_same_in_every_zone(seconds, write, written_in, read_in):
    text = write(datetime.fromtimestamp(seconds, written_in))
    assert parse_time(text, read_in).timestamp() == seconds


PIECES = ["9999", "0001", "12", "31", "0", "-", "/", ":", ".", " ", "+", "t", "y", "d", "mo", "pm", "today"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=20), zones)
def test_any_text_is_a_time_or_a_value_error(text, zone):
    try:
        parsed = parse_time(text, zone, NOW)
    except ValueError as error:
        assert str(error).endswith(".")
    else:
        assert parsed.tzinfo is UTC
