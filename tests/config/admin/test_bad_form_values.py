"""Malformed form values get a definite answer, and a refused form changes nothing."""

import pytest
from django.contrib.auth.models import User

from activity.models import Listener, Schedule
from email_tools.models import Suppression, Tool
from inboxes.models import Inbox
from integrations.admin.markup import page_of, url_of
from integrations.models import Agent, ApiKey, Integration
from tests.config.admin.test_bad_input import ODD, overflows
from tests.support.calls import BO
from tests.support.visitor import document, errors, without_html


@pytest.fixture
def own(admin, member, give_agent):
    Suppression.objects.create(address=BO)
    return give_agent(member, "apricot")


@pytest.mark.parametrize("model", [Integration, Agent, ApiKey, Inbox, Listener, Schedule, User])
def test_forms_take_anything_in_any_field(admin, own, model):
    url = page_of(model.objects.latest("pk"))
    usual = admin.values(url)
    names = set(document(admin.get(url)).xpath("//form[contains(@id, '_form')]//*[@id]/@name"))
    assert len(names) > 3
    # Without this, every post after the first that is saved would be refused as stale.
    del usual["_version"]

    def stored():
        return list(model.objects.order_by("pk").values())

    def assert_refused(response, before, typed_into, value):
        if overflows(value) and typed_into & {"agents", "inboxes", "tools"}:
            assert response.status_code == 400, (typed_into, value)
        else:
            assert response.status_code == 200 and errors(response), (typed_into, value)
        assert stored() == before, (typed_into, value)

    for value in ("", *ODD):
        # These two render every field with the value in it, so the posts for single fields need no HTML.
        for target in (url, url_of(model, "add")):
            before = stored()
            assert_refused(admin.client.post(target, dict.fromkeys(names, value)), before, names, value)
        for name in sorted(names):
            before = stored()
            with without_html():
                response = admin.client.post(url, usual | {name: value})
            # Some fields take some of these values: a name may be "-1".
            if response.status_code == 302:
                assert response.url == (url_of(User) if model is User else url), (name, value)
                assert "\\x00" not in str(stored()), name
            else:
                assert_refused(response, before, {name}, value)


@pytest.mark.every_database
def test_the_list_of_tools_takes_any_id(admin):
    for value in ("", *ODD):
        form = {"form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 1, "form-0-id": value, "_save": "Save"}
        assert admin.client.post(url_of(Tool), form).status_code == (400 if overflows(value) else 200), value
    assert not Tool.objects.filter(active=False).exists()


def test_a_name_that_is_taken_is_refused(admin, own):
    for model in (Integration, Agent, ApiKey, Inbox, Listener, Schedule):
        row = model.objects.get()
        form = admin.values(page_of(row)) | {"name": row.name.upper(), "agent": own.agent.row.pk}
        assert "This name is taken" in admin.client.post(url_of(model, "add"), form).content.decode()
