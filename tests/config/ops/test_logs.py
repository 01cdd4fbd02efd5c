import json
import logging

from config.ops.logs import JsonFormatter
from tests.support.calls import mail
from tests.support.inprocess import work


def test_lines_name_the_mail_and_hold_no_body(new_agent, caplog):
    caplog.set_level(logging.INFO, "mailward")
    agent = new_agent()
    message_id = agent.send(body_text="private words")["message_id"]
    agent.receive(mail(body="private words"))
    work()
    lines = [json.loads(JsonFormatter().format(record)) for record in caplog.records]
    assert [line["message"] for line in lines if line["mail_id"] == message_id] == [
        "email.queued",
        "email.sent",
    ]
    assert "private" not in str(lines)


def test_a_line_is_one_line_without_tokens_or_an_exceptions_data():
    text, error = "/hooks/inbound/s3cret\nat redis://:s3cret@host", ValueError("s3cret")
    record = logging.LogRecord("django.request", logging.ERROR, "", 0, text, (), (ValueError, error, None))
    line = JsonFormatter().format(record)
    assert "s3cret" not in line and "\n" not in line and json.loads(line)["exception"] == "ValueError"
