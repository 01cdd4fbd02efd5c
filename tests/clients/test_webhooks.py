"""Each client's verifier, against signatures made by the Standard Webhooks library."""

import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
from mailward_client import InvalidWebhook
from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(bytes(range(224, 256))).decode()
OTHER = "whsec_" + base64.b64encode(bytes(32)).decode()
EVENT = {"type": "message.received", "data": {"subject": "Grüße"}}
BODY = json.dumps(EVENT, ensure_ascii=False)


def signed(body=BODY, secret=SECRET, age=0):
    at = datetime.now(UTC) - timedelta(seconds=age)
    return {
        "Webhook-Id": "msg_1",
        "WEBHOOK-TIMESTAMP": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret).sign("msg_1", at, body),
    }


def test_a_good_post_gives_its_event(driver):
    assert driver.verify(SECRET, signed(), BODY) == EVENT
    assert driver.verify(SECRET.rstrip("="), signed(age=200), BODY) == EVENT


def test_one_good_signature_among_several_is_enough(driver):
    headers = signed()
    others = f"v2,abc v1,!! nonsense {signed(secret=OTHER)['webhook-signature']}"
    headers["webhook-signature"] = f"{others} {headers['webhook-signature']}"
    assert driver.verify(SECRET, headers, BODY) == EVENT


BAD = {
    "tampered body": lambda: (signed(), BODY.replace("Grüße", "Hello")),
    "tampered id": lambda: (signed() | {"Webhook-Id": "msg_2"}, BODY),
    "tampered time": lambda: (signed(age=900) | {"WEBHOOK-TIMESTAMP": signed()["WEBHOOK-TIMESTAMP"]}, BODY),
    "another secret": lambda: (signed(secret=OTHER), BODY),
    "stale": lambda: (signed(age=310), BODY),
    "from the future": lambda: (signed(age=-400), BODY),
    "unsigned": lambda: ({}, BODY),
    "time is no number": lambda: (signed() | {"WEBHOOK-TIMESTAMP": "NaN"}, BODY),
    "signature is not ASCII": lambda: (signed() | {"webhook-signature": "v1,é"}, BODY),
    "no object": lambda: (signed("[]"), "[]"),
}


@pytest.mark.parametrize("post", BAD.values(), ids=BAD)
def test_a_bad_post_raises(driver, post):
    with pytest.raises(InvalidWebhook):
        driver.verify(SECRET, *post())


def test_an_empty_secret_is_the_callers_mistake(driver):
    with pytest.raises(ValueError, match="The secret must be") as raised:
        driver.verify("", signed(), BODY)
    assert not isinstance(raised.value, InvalidWebhook)
