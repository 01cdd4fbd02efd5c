from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from email_tools.outbox.delays import parse_delay
from integrations.lib.times import parse_iso

UNITS = {
    "seconds": ["s", "sec", "secs", "second", "seconds"],
    "minutes": ["m", "min", "mins", "minute", "minutes"],
    "hours": ["h", "hr", "hrs", "hour", "hours"],
    "days": ["d", "day", "days"],
    "weeks": ["w", "wk", "wks", "week", "weeks"],
}
spellings = st.sampled_from([(unit, name) for unit, names in UNITS.items() for name in names])


@given(
    st.integers(1, 52),
    spellings,
    st.sampled_from(["", " ", "  "]),
    st.sampled_from([str.lower, str.upper, str.title]),
)
def test_every_spelling_of_a_delay(number, spelling, space, case):
    unit, name = spelling
    assert parse_delay(f"{space}{number}{space}{case(name)}{space}") == timedelta(**{unit: number})


@given(st.text("0123456789.-+e smhdwkin٣", max_size=16) | st.text(max_size=10))
def test_a_delay_is_within_a_year_or_refused(text):
    try:
        delay = parse_delay(text)
    except ValueError:
        return
    assert timedelta(0) < delay <= timedelta(days=366)


@pytest.mark.parametrize("text", ["soon", "5", "0s", "-5m", "1h30m", "1 month", "54w", "9" * 400 + "s"])
def test_bad_delays(text):
    with pytest.raises(ValueError, match=r"such as 30s|at most a year"):
        parse_delay(text)


@pytest.mark.parametrize(
    "text",
    [
        "2031-03-10T08:00:00Z",
        "2031-03-10t08:00z",
        " 2031-03-10 08:00 ",
        "2031-03-10 08:00:00 UTC",
        "2031-03-10 09:00:00.000 +01:00",
    ],
)
def test_spellings_of_a_time(text):
    assert parse_iso(text) == datetime(2031, 3, 10, 8, tzinfo=UTC)


@pytest.mark.parametrize("text", ["01/02/2031", "tomorrow", "0001-01-01T00:00:00+05:00", "2031-02-30"])
def test_an_unclear_time_is_refused_with_the_format(text):
    with pytest.raises(ValueError, match="ISO 8601"):
        parse_iso(text)


@pytest.mark.parametrize(("today", "days"), [("2026-12-25", 365), ("2027-03-01", 366), ("2028-03-01", 365)])
def test_a_year_is_the_calendars(monkeypatch, today, days):
    monkeypatch.setattr("django.utils.timezone.now", lambda: parse_iso(today))
    assert parse_delay(f"{days}d") == timedelta(days=days)
    with pytest.raises(ValueError, match="a year"):
        parse_delay(f"{days + 1}d")
