import re

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from activity.models import Activity, WebhookDelivery
from email_tools.models import OutboundMessage, Suppression
from inboxes.models import Inbox, Message, Thread
from integrations.admin.markup import url_of
from integrations.models import Agent
from tests.support.visitor import admin_pages

HUGE = [Message, OutboundMessage, Activity, WebhookDelivery]


def queries(visitor, url, **query):
    with CaptureQueriesContext(connection) as captured:
        assert visitor.get(url, **query).status_code == 200
    return [one["sql"] for one in captured]


def test_more_rows_cost_no_more_queries(admin, member, give_agent):
    def grow(number):
        give_agent(member, "apricot")
        User.objects.create_user(f"user{number}")
        Suppression.objects.create(address=f"gone{number}@example.org")

    def counts():
        pages = [(admin, model) for model in admin_pages()]
        pages += [(member, model) for model in (Thread, Message, OutboundMessage, Activity, Agent, Inbox)]
        urls = [(admin, "/admin/"), (member, "/admin/"), *((who, url_of(model)) for who, model in pages)]
        return {(who.user.username, url): len(queries(who, url)) for who, url in urls}

    grow(0)
    few = counts()
    for number in range(1, 4):
        grow(number)
    assert counts() == few


@pytest.mark.parametrize("model", HUGE)
def test_a_huge_table_is_neither_counted_nor_sorted_at_will(admin, give_agent, model):
    give_agent(admin, "apricot")

    def asked(**query):
        of_table = [sql for sql in queries(admin, url_of(model), **query) if model._meta.db_table in sql]
        return [sql for sql in of_table if "'pending_approval'" not in sql]  # The sidebar counts those.

    [sql] = asked()
    assert sql.endswith("LIMIT 51") and "COUNT(" not in sql
    for query in ({"o": "1.2.5"}, {"all": ""}, {"_facets": "1"}):
        assert asked(**query) == [sql]


def test_a_url_can_use_only_the_lists_own_filters(admin, give_agent):
    waiting = give_agent(admin, "apricot").waiting
    assert admin.listed(OutboundMessage, status="pending_approval") == [waiting]
    assert admin.listed(OutboundMessage, status__exact="pending_approval") == [waiting]
    assert admin.get(url_of(OutboundMessage), text__regex="a").status_code == 302


def test_times_are_short_and_the_breadcrumbs_follow_the_sidebar(admin, give_agent):
    give_agent(admin, "apricot")
    text = admin.read(url_of(Message))
    assert re.search(r"\d \w{3} \d{4}, \d\d:\d\d", text) and "Emails Received" in text
