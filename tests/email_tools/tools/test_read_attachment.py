"""read_attachment converts each file once, and returns pictures as pictures."""

import base64
import json
import threading
from datetime import timedelta
from unittest import mock

import docx
import pytest
from django.utils import timezone

from inboxes import conversions
from inboxes.mime import documents
from inboxes.models import Conversion, Message
from tests.support.calls import refused
from tests.support.documents import PNG, receive_file, saved
from tests.support.erasure import empty_inbox
from tests.support.inprocess import at_once

PDF = b"%PDF-1.7"


@pytest.fixture
def agent(new_agent):
    return new_agent()


@pytest.fixture
def converter(monkeypatch):
    """Stands in for the converter process, to count its runs and to choose their outcome."""
    monkeypatch.setattr(documents, "document_text", fake := mock.Mock(return_value="Converted"))
    return fake


def test_a_word_file_with_a_generic_type_is_read(agent):
    document = docx.Document()
    document.add_paragraph("Grüße")
    assert agent.call("read_attachment", id=receive_file(agent, saved(document)))["text"] == "Grüße"


@pytest.mark.every_database
def test_pages_and_parallel_reads_share_one_conversion_that_goes_with_its_mail(agent, converter):
    converter.return_value = "😀" * 20_000 + "é" * 20_000
    file = receive_file(agent, PDF)
    for page in at_once([lambda: agent.call("read_attachment", id=file)] * 6):
        assert (page["text"], page["next_offset"]) == ("😀" * 20_000, 20_000)
    page = agent.call("read_attachment", id=file, offset=20_000)
    assert (page["text"], page["next_offset"]) == ("é" * 20_000, None)
    assert agent.call("read_attachment", id=file, offset=1 << 30)["text"] == ""
    assert converter.call_count == Conversion.objects.count() == 1
    empty_inbox(agent.inbox)
    assert not Conversion.objects.exists()


@pytest.mark.parametrize(("error", "runs"), [(documents.Unreadable, 1), (documents.ConversionInterrupted, 2)])
def test_only_a_failure_that_lies_in_the_file_is_remembered(agent, converter, error, runs):
    converter.side_effect = error("The cause.")
    file = receive_file(agent, PDF)
    for _ in range(2):
        response = agent.post("read_attachment", id=file)
        assert refused(response, 400, "attachment_unavailable")["filename"] == "file"
        assert response.json()["error"] == "The cause."
    assert converter.call_count == runs


def test_a_mail_that_is_deleted_during_the_conversion_leaves_no_text(agent, converter):
    converter.side_effect = lambda _: empty_inbox(agent.inbox) or "Converted"
    refused(agent.post("read_attachment", id=receive_file(agent, PDF)), 404, "not_found")
    assert not Conversion.objects.exists()


def test_another_process_is_waited_for_until_its_lease_ends(agent, converter, monkeypatch):
    monkeypatch.setattr(conversions, "MAX_WAIT_SECONDS", 0)
    file = receive_file(agent, PDF)
    later = timezone.now() + timedelta(minutes=1)
    Conversion.objects.create(message=Message.objects.get(), position=0, leased_until=later)
    assert refused(agent.post("read_attachment", id=file), 503, "unavailable")["retry_after"]
    assert not converter.called
    Conversion.objects.update(leased_until=timezone.now())
    assert agent.call("read_attachment", id=file)["text"] == "Converted"


def test_busy_converters_hold_up_only_files_that_need_one(agent, monkeypatch):
    monkeypatch.setattr(conversions, "MAX_WAIT_SECONDS", 0)
    monkeypatch.setattr(conversions, "_converter_slots", threading.Semaphore(0))
    refused(agent.post("read_attachment", id=receive_file(agent, PDF)), 503, "unavailable")
    assert agent.call("read_attachment", id=receive_file(agent, b"a,b"))["text"] == "a,b"
    assert agent.call("read_attachment", id=receive_file(agent, PNG))["image"]


@pytest.mark.parametrize(
    ("content", "content_type"),
    [
        (PNG, "image/png"),
        (b"\xff\xd8\xff\xe0\x00\x10JFIF", "image/jpeg"),
        (b"GIF89a\x01\x00", "image/gif"),
        (b"RIFF\n\x00\x00\x00WEBPVP8 ", "image/webp"),
    ],
)
def test_a_picture_has_the_type_of_its_content(agent, content, content_type):
    result = agent.call("read_attachment", id=receive_file(agent, content, "image/jpg"))
    assert result["image"] == {"content_type": content_type, "data": base64.b64encode(content).decode()}
    assert (result["text"], result["next_offset"]) == ("", None)


def test_a_picture_may_have_five_mebibytes(agent):
    largest = PNG.ljust(5 << 20, b"\0")
    assert agent.call("read_attachment", id=receive_file(agent, largest))["image"]
    response = agent.post("read_attachment", id=receive_file(agent, largest + b"\0"))
    refused(response, 400, "attachment_unavailable")
    assert "5 MiB" in response.json()["error"]


def test_over_mcp_a_picture_is_image_content_and_not_in_the_json(agent):
    params = {"name": "read_attachment", "arguments": {"id": receive_file(agent, PNG)}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    result = agent.api("POST", "/mcp", call).json()["result"]
    text, image = result["content"]
    assert image == {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PNG).decode()}
    assert json.loads(text["text"]) == result["structuredContent"]
    assert result["structuredContent"]["image"] == {"content_type": "image/png"}
