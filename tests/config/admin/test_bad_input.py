"""The test client raises whatever would have been a 500."""

import pytest
from django.contrib.admin import site
from django.contrib.auth.models import User

import config.admin.urls  # noqa: F401  (registers the pages)
from activity.models import Listener, Schedule
from email_tools.models import Suppression, Tool
from inboxes.models import Inbox
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.support.calls import BO
from tests.support.visitor import document

HUGE = "9" * 30
ODD = ["-1", HUGE, "\0", "\"'(%*\\ ü@²", "x" * 3000]


@pytest.fixture
def own(admin, member, give_agent):
    Suppression.objects.create(address=BO)
    return give_agent(member, "apricot")


@pytest.mark.parametrize("who", ["admin", "member"])
def test_lists_take_any_query(request, own, who):
    visitor = request.getfixturevalue(who)
    for model, page in site._registry.items():
        filters = [one.parameter_name for one in page.list_filter]
        exact = [f"{name}{ending}" for name in filters for ending in ("__exact", "__id__exact")]
        for name in ("q", "p", "o", "_to_field", "id__in", *filters, *exact):
            for value in ODD[:4]:
                assert visitor.get(url_of(model), **{name: value}).status_code < 500
        assert visitor.get(url_of(model), q="a " * 1500, p=199_999_999).status_code < 500


def test_ids_that_are_none_find_nothing(admin, own):
    for value in ("0", HUGE, "x", "%00", "²"):
        for model in site._registry:
            for page in ("change", "delete", "history", "do/replay", "raw", "password"):
                assert admin.get(f"{url_of(model)}{value}/{page}/").status_code in (302, 400, 403, 404)
        for mail in (own.received, own.waiting):
            url = page_of(mail).replace("change", f"file/{value}")
            assert admin.client.get(url, follow=True).status_code in (400, 404)
        assert admin.get("/admin/search/", s="a", page=value).status_code == 404
        assert admin.get(url_of(ApiKey, "add"), agent=value).status_code == 200


@pytest.mark.parametrize("model", [Integration, Agent, ApiKey, Inbox, Listener, Schedule, User])
def test_forms_take_anything_in_any_field(admin, own, model):
    url = page_of(model.objects.latest("pk"))
    usual = admin.values(url)
    names = set(document(admin.get(url)).xpath("//form[contains(@id, '_form')]//*[@id]/@name"))
    assert len(names) > 3
    for value in ("", *ODD):
        for target in (url, url_of(model, "add")):
            assert admin.client.post(target, dict.fromkeys(names, value)).status_code < 500
        for name in sorted(names):
            assert admin.client.post(url, usual | {name: value}).status_code < 500


def test_the_list_of_tools_takes_any_id(admin):
    for value in ("", *ODD):
        form = {"form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 1, "form-0-id": value, "_save": "Save"}
        assert admin.client.post(url_of(Tool), form).status_code < 500
    assert not Tool.objects.filter(active=False).exists()


def test_a_name_that_is_taken_is_refused(admin, own):
    for model in (Integration, Agent, ApiKey, Inbox, Listener, Schedule):
        row = model.objects.get()
        form = admin.values(page_of(row)) | {"name": row.name.upper(), "agent": own.agent.row.pk}
        assert "This name is taken" in admin.client.post(url_of(model, "add"), form).content.decode()
