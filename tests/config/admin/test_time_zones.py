"""Times are shown in the viewer's zone, with the zone named."""

import re
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from activity import cron
from activity.models import Activity, Schedule
from config.admin.time_zone import COOKIE
from integrations.admin.markup import page_of, url_of
from tests.support.browser import sign_in
from tests.support.http import Reply
from tests.support.inprocess import SIGNING_SECRET, apply
from tests.support.visitor import page_text

NOON = datetime(2026, 1, 15, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("zone", "shown"),
    [
        ("America/New_York", "15 Jan 2026, 07:00 EST"),
        ("Pacific/Auckland", "16 Jan 2026, 01:00 NZDT"),
        ("../../etc/passwd", "15 Jan 2026, 12:00 UTC"),
        ("", "15 Jan 2026, 12:00 UTC"),
    ],
)
def test_a_time_is_in_the_zone_that_the_browser_reported(admin, zone, shown):
    entry = Activity.objects.create(type="email.sent", at=NOON)
    admin.client.cookies[COOKIE] = quote(zone, safe="")
    assert shown in admin.read(url_of(Activity)) and shown in admin.read(page_of(entry))


@pytest.mark.every_database
def test_no_page_has_a_time_without_its_zone_or_in_another(admin, give_agent):
    give_agent(admin, "apricot")
    admin.client.cookies[COOKIE] = "Asia/Tokyo"
    zones = {}
    for url, page in admin.walk().items():
        if b"<body" in page.content and not url.startswith(url_of(Schedule)):
            for zone in re.findall(r"\d{4},? \d\d:\d\d(?::\d\d)? ?(\w{0,3})", page_text(page)):
                zones[zone] = url
    assert list(zones) == ["JST"], zones
    assert "in Asia/Tokyo time" in admin.read("/admin/")


def test_a_schedule_is_shown_in_words_with_its_next_three_times(admin, new_agent, endpoint):
    hook = {"name": "daily", "agent": new_agent().name, "url": endpoint.url, "secret_env": SIGNING_SECRET}
    apply(schedules=[{**hook, "cron": "0 8 * 1 1-5", "timezone": "america/new_york", "prompt": "Report"}])
    words = "At 08:00 on Monday through Friday in January, America/New_York time"
    assert words in admin.read(url_of(Schedule))
    page = admin.read(page_of(Schedule.objects.get()))
    assert words in page and len(re.findall(r"13:00 UTC \(\d+ Jan \d+, 08:00 EST\)", page)) == 3


def test_the_next_times_follow_a_change_of_the_clocks():
    found = cron.next_times("0 8 * * *", "America/New_York", datetime(2026, 3, 7, tzinfo=UTC), 3)
    assert [(time.day, time.hour) for time in found] == [(7, 13), (8, 12), (9, 12)]


@pytest.mark.live
def test_a_browser_reports_its_zone_and_checks_a_typed_key(browser_context, admin, new_agent, provider):
    entry = Activity.objects.create(type="email.sent", at=NOON)
    page = browser_context.new_page()
    browser_context.new_cdp_session(page).send(
        "Emulation.setTimezoneOverride", {"timezoneId": "Europe/Berlin"}
    )
    sign_in(page, admin)
    page.goto(page_of(entry))
    expect(page.locator("#main")).to_contain_text("15 Jan 2026, 13:00 CET")

    provider.routes["/server"] = Reply(200, {"Name": "Acme"})
    page.goto(page_of(new_agent().row.integration))
    page.fill("#id_new_api_key", "typed-key")
    page.get_by_role("button", name="Check key").click()
    expect(page.locator("#connection-result")).to_contain_text("The key works")
    assert provider.requests[-1].headers["X-Postmark-Server-Token"] == "typed-key"
