"""Downloading a file that is packed in a winmail.dat."""

from unittest import mock

from inboxes.models import Message
from integrations.admin.markup import page_of
from tests.inboxes.mime.test_containers import file, tnef, with_winmail
from tests.support.calls import refused
from tests.support.visitor import page_text


def test_a_failure_to_unpack_is_explained_and_can_be_retried(admin, new_agent):
    agent = new_agent()
    agent.receive(with_winmail(tnef(file(b"a.txt", b"one"))))
    message = Message.objects.get()
    admin_url = page_of(message, "file", message.attachments[0]["part"])
    api_url = f"/api/v1/attachments/{agent.messages()[0]['attachments'][0]['id']}"

    with mock.patch("subprocess.run", side_effect=OSError("Cannot allocate memory")):
        assert "could not be unpacked" in page_text(admin.client.get(admin_url, follow=True))
        refused(agent.api("GET", api_url), 503, "unavailable")
    assert admin.get(admin_url).content == agent.api("GET", api_url).content == b"one"
