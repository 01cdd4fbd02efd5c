"""The consent page in Chromium, from the login to the client's callback."""

from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.email_tools.mcp_oauth.assistant import Assistant
from tests.support.axe import Axe
from tests.support.browser import PHONE
from tests.support.visitor import PASSWORD

pytestmark = pytest.mark.slow


def test_signing_in_denying_and_allowing_on_a_phone(page, agent, new_agent, endpoint):
    new_agent(owner="maria")
    assistant = Assistant.register(client_name="A" * 100, redirect_uris=[endpoint.url])
    assistant.callback = endpoint.url

    def press(label):
        page.get_by_role("button", name=label).click()
        page.wait_for_url(f"{endpoint.url}?*")
        return dict(parse_qsl(urlsplit(page.url).query))

    axe = Axe(page)
    page.context.clear_cookies()
    page.set_viewport_size(PHONE)
    page.goto(assistant.consent_url())
    page.fill("[name=username]", "maria")
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_selector("#consent_form")
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert axe.serious_faults() == []
    assert press("Deny")["error"] == "access_denied"

    page.goto(assistant.consent_url())
    page.get_by_label(agent.name).check()
    assert assistant.exchange(press("Allow")["code"]).status_code == 200 and assistant.works
