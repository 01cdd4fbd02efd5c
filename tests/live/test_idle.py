"""IDLE in the real poll worker, with no scheduler to start a poll."""

import pytest

from tests.support.calls import mail, unique
from tests.support.product import LONG_TIMEOUTS, installation
from tests.support.waiting import until

pytestmark = pytest.mark.live


def test_the_poll_worker_stores_new_mail_and_gives_up_its_lease_when_stopped(tmp_path, dovecot):
    with installation(tmp_path, **dovecot.settings, **LONG_TIMEOUTS) as product:
        user, password = f"{unique()}@example.com", product.secret(dovecot.password)
        server = {"kind": "imap", "host": dovecot.host, "port": dovecot.port, "idle": True}
        product.apply(inboxes=[{"name": "box", "username": user, "password_env": password, **server}])
        worker = product.start("worker", "--only", "poll")
        for count in (1, 2):
            dovecot.deliver(user, mail())
            until(
                lambda count=count: product.sql("SELECT count(*) FROM inboxes_message") == [(count,)],
                "the mail",
            )
        worker.terminate()
        assert worker.wait(60) == 0
        assert product.sql("SELECT holder, state FROM inboxes_idleconnection") == [(None, "closed")]
