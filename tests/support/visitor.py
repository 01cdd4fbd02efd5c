"""A person at the admin, in the test process. They fill in the forms that its pages really have."""

from contextlib import contextmanager
from unittest import mock
from urllib.parse import urljoin

import lxml.html
from django.apps import apps
from django.contrib.admin import site
from django.template import engines
from django.template.response import TemplateResponse
from django.test import Client

from integrations.admin.markup import page_of, url_of

PASSWORD = "a password for tests"


def admin_pages():
    """Return the ModelAdmin of each model that has one."""
    import config.admin.urls  # noqa: F401  (registers the pages)

    return {model: site.get_model_admin(model) for model in apps.get_models() if site.is_registered(model)}


def document(response):
    return lxml.html.fromstring(response.content.decode())


def page_text(response):
    return " ".join(document(response).body.text_content().split())


def errors(response):
    """Return the form's error messages, by field."""
    return {name: " ".join(messages) for name, messages in response.context["adminform"].form.errors.items()}


@contextmanager
def without_html():
    """Within this, a page has no sidebar and shows only its messages. `response.context` has the rest."""
    template = engines["django"].from_string("{% for message in messages %}{{ message }}{% endfor %}")
    with (
        mock.patch.object(TemplateResponse, "resolve_template", lambda *_: template),
        mock.patch("config.admin.site.Site.each_context", lambda *_: {}),
    ):
        yield


class Visitor:
    def __init__(self, user):
        self.user, self.client = user, Client()
        self.client.force_login(user, "django.contrib.auth.backends.ModelBackend")

    def get(self, url, **query):
        return self.client.get(url, query)

    def read(self, url, **query):
        response = self.get(url, **query)
        assert response.status_code == 200, url
        return page_text(response)

    def listed(self, model, **query):
        with without_html():
            response = self.get(url_of(model), **query)
        assert response.status_code == 200
        return list(response.context["cl"].result_list)

    def values(self, url):
        """What the page's form would post, untouched."""
        [form] = document(self.get(url)).xpath("//form[contains(@id, '_form')]")
        values = {}
        for name, value in form.form_values():
            values.setdefault(name, []).append(value)
        return values

    def submit(self, url, headers=None, /, **typed):
        """Post the page's form with these changes. False clears a checkbox."""
        values = {name: value for name, value in (self.values(url) | typed).items() if value is not False}
        return self.client.post(url, values, headers=headers)

    def save(self, row, **typed):
        response = self.submit(page_of(row), **typed)
        assert response.status_code == 302, errors(response)
        row.refresh_from_db()

    def add(self, model, **typed):
        response = self.submit(url_of(model, "add"), **typed)
        assert response.status_code == 302, errors(response)
        return model.objects.latest("pk")

    def buttons(self, row):
        forms = document(self.get(page_of(row))).xpath("//form[contains(@action, '/do/')]")
        return {form.findtext(".//button"): form.action for form in forms}

    def press(self, row, label, **typed):
        """Press a button on the row's page, and return the text of the page that follows."""
        return page_text(self.client.post(self.buttons(row)[label], typed, follow=True))

    def check_key(self, integration, as_json=False, **typed):
        """Press Check key with these changes to the form, and return the answer or the page's text."""
        headers = {"Accept": "application/json"} if as_json else None
        response = self.submit(page_of(integration), headers, _test_connection="1", **typed)
        return response.json()["text"] if as_json else page_text(response)

    def walk(self):
        """Every page that links lead to, by URL. Each must open."""
        pages, queue = {}, ["/admin/"]
        for url in queue:
            pages[url] = response = self.client.get(url, follow=True)
            assert response.status_code == 200, url
            if response["Content-Type"].startswith("text/html"):
                for link in document(response).xpath("//a/@href | //iframe/@src"):
                    target = urljoin(url, link).partition("?")[0].partition("#")[0]
                    if target.startswith("/admin/") and target not in queue:
                        queue.append(target)
        return pages
