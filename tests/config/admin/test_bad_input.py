"""Malformed URLs get a definite answer."""

from urllib.parse import urlencode

import pytest
from django.contrib.auth.models import User
from django.contrib.messages import get_messages
from django.db import connection

from activity.models import Listener, Schedule
from email_tools.models import Suppression
from inboxes.models import Inbox, OAuthApp
from integrations.admin.base import ReadOnlyAdmin
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support.calls import BO
from tests.support.visitor import admin_pages, without_html

pytestmark = pytest.mark.every_database


HUGE = "9" * 30
ODD = ["-1", HUGE, "\0", "\"'(%*\\ ü@²", "x" * 3000]


@pytest.fixture
def own(admin, member, give_agent):
    Suppression.objects.create(address=BO)
    return give_agent(member, "apricot")


def overflows(value):
    """SQLite cannot take an id beyond 64 bits. Where Django does not catch that itself, we answer 400."""
    return value == HUGE and connection.vendor == "sqlite"


def expected_list_statuses(page):
    """For each query parameter, the statuses for ODD[:4]. A 302 leads back to the plain list."""
    shown, redirected = [200, 200, 400, 200], [302, 302, 400, 302]
    expected = {"q": shown, "o": shown, "_to_field": [400] * 4, "id__in": redirected}
    expected["p"] = [302, 302, 400, 200] if isinstance(page, ReadOnlyAdmin) else shown
    fields = {field.name: field for field in page.opts.fields}
    for name in (one.parameter_name for one in page.list_filter):
        expected[name] = shown
        if name in fields and fields[name].is_relation:
            expected[f"{name}__exact"] = [200, 400 if overflows(HUGE) else 200, 400, 302]
            expected[f"{name}__id__exact"] = [200, 200, 400, 302]
        else:
            expected[f"{name}__exact"] = shown if name in fields else redirected
            expected[f"{name}__id__exact"] = redirected
    return expected


@pytest.mark.parametrize("who", ["admin", "member"])
def test_lists_take_any_query(request, own, who):
    visitor = request.getfixturevalue(who)
    for model, page in admin_pages().items():
        allowed = who == "admin" or page.for_members
        filters = tuple(one.parameter_name for one in page.list_filter)
        shown = {value: {} for value in ODD[:4]}
        for name, statuses in expected_list_statuses(page).items():
            with without_html():
                responses = [visitor.get(url_of(model), **{name: value}) for value in ODD[:4]]
            expected = statuses if allowed else [403, 403, 400, 403]
            assert [response.status_code for response in responses] == expected, (model, name)
            for value, response in zip(ODD[:4], responses, strict=True):
                if response.status_code == 200:
                    shown[value][name] = value
                    rows = list(response.context["cl"].result_list)
                    assert rows == [] or name.split("__")[0] not in filters, (model, name)
        # The HTML is rendered once for each value, with every parameter that takes it.
        for query in filter(None, shown.values()):
            assert visitor.get(url_of(model), **query).status_code == 200, (model, query)
        response = visitor.get(url_of(model), q="a " * 1500, p=199_999_999)
        assert response.status_code == (200 if allowed else 403), model


def expected_status_for_unknown_id(page, view, value):
    """Django's own views redirect to the front page (302), and ours answer 404."""
    if value == "%00":
        return 400
    # Where a model has no such view, Django takes the whole path for the id, which is then no number.
    has_view = view in ("change", "delete", "history", "do/replay")
    if overflows(value) and page.opts.pk.is_relation and has_view:
        return 400
    if view == "delete":
        return 302 if page.model in (Integration, Agent, Inbox, OAuthApp, Listener, Schedule) else 403
    if view == "history":
        return 302
    if isinstance(page, ReadOnlyAdmin) or (page.model, view) == (User, "password"):
        return 404
    return 404 if view == "do/replay" and value in ("0", HUGE) else 302


@pytest.mark.parametrize("value", ["0", HUGE, "x", "%00", "²"])
def test_an_unknown_or_malformed_id_finds_nothing(admin, own, value):
    for model, page in admin_pages().items():
        for view in ("change", "delete", "history", "do/replay", "raw", "password"):
            response = admin.get(f"{url_of(model)}{value}/{view}/")
            if response.status_code == 302 and response.url.endswith("/change/"):
                response = admin.get(response.url)
            assert response.status_code == expected_status_for_unknown_id(page, view, value), (model, view)
            if response.status_code == 302:
                [message] = get_messages(response.wsgi_request)
                assert response.url == "/admin/" and "Perhaps it was deleted" in str(message), (model, view)
                del admin.client.cookies["messages"]
    for mail in (own.received, own.waiting):
        url = page_of(mail).replace("change", f"file/{value}")
        assert admin.client.get(url, follow=True).status_code == (400 if value == "%00" else 404)
    assert admin.get("/admin/search/", s="a", page=value).status_code == 404
    assert admin.values(f"{url_of(ApiKey, 'add')}?{urlencode({'agent': value})}")["agent"] == [""]
