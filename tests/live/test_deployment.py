"""The steps that docs/deployment.md and docs/backups.md give to an operator."""

import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from tests.support import migrated
from tests.support.calls import mail
from tests.support.needs import program
from tests.support.product import LONG_TIMEOUTS, Product, installation, production_settings
from tests.support.services import Postgres
from tests.support.waiting import until

pytestmark = pytest.mark.live
POOL_SIZE = 8  # The default of MAILWARD_DATABASE_CONNECTIONS.
HTTPS = {"MAILWARD_PUBLIC_URL": "https://mail.example.com"}


def test_check_deploy_is_clean_behind_https(tmp_path):
    with installation(tmp_path, "production", **HTTPS) as product:
        assert "no issues" in product.run("check", "--deploy", "--fail-level", "WARNING", check=True).stdout


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"DATABASE_URL": "mysql://127.0.0.1/mail"}, "DATABASE_URL"),
        ({"DATABASE_URL": "postgres://127.0.0.1/mail"}, "SECRET_KEY"),
        ({"REDIS_URL": "redis://:pass/word@127.0.0.1:1/0"}, "REDIS_URL"),
        ({"REDIS_URL": "redis://127.0.0.1:1/x"}, "REDIS_URL"),
        ({"WEB_CONCURRENCY": "x"}, "WEB_CONCURRENCY"),
        ({"MAILWARD_VAULT_KEYS": "short"}, "MAILWARD_VAULT_KEYS"),
        ({"MAILWARD_PUBLIC_URL": "mail.example.com"}, "MAILWARD_PUBLIC_URL"),
        ({"MAILWARD_RETENTION_DAYS": "-1"}, "MAILWARD_RETENTION_DAYS"),
        ({"MAILWARD_LEASE_SECONDS": "2"}, "MAILWARD_LEASE_SECONDS"),
    ],
)
def test_a_bad_setting_stops_the_start_with_a_hint(tmp_path, settings, named):
    result = Product(tmp_path, **settings).run("up")
    assert result.returncode == 1 and named in result.stderr and "Traceback" not in result.stderr


class SampleData:
    """Fills an installation with read, unread and queued mail. `check` looks for it all after a restore."""

    def __init__(self, product, provider):
        self.product, self.provider = product, provider
        product.env.update(LONG_TIMEOUTS, WEB_CONCURRENCY="1")
        web = product.web()
        agent = self.agent = product.agent(provider)
        self.raw = mail("Read", "Rhubarb", files={"a.txt": "Grüße"})
        agent.receive(self.raw)
        agent.messages(mark_read=True)
        agent.receive(mail("Unread"))
        self.arguments = {"subject": "Waiting", "attachments": [{"filename": "a.dat", "content": "AP8="}]}
        self.queued = agent.send(**self.arguments)
        self.messages = self.listed()
        product.kill(web)

    def listed(self):
        """List the mail with its times cut to milliseconds, which is all that `dumpdata` keeps."""
        return [
            {**one, "received_at": one["received_at"][:23]} for one in self.agent.messages(unread_only=False)
        ]

    def check(self):
        agent = self.agent
        self.product.up()
        agent.receive(self.raw)
        assert self.listed() == self.messages and agent.subjects() == ["Unread"]
        [found] = agent.messages(query="rhubarb", unread_only=False)
        assert agent.call("read_attachment", id=found["attachments"][0]["id"])["text"].strip() == "Grüße"
        assert agent.send(**self.arguments)["message_id"] == self.queued["message_id"]
        agent.wait_for(self.queued["message_id"], "sent")
        assert self.provider.sent[0].payload["Attachments"][0]["Content"] == "AP8="
        assert self.provider.requests[0].headers["X-Postmark-Server-Token"] in self.product.env.values()
        agent.receive(mail("After"))
        agent.wait_for(agent.send()["message_id"], "sent")
        assert agent.subjects() == ["After", "Unread"]


def test_a_backup_of_postgresql_is_restored(tmp_path, provider):
    with installation(tmp_path, "production") as product:
        sample, dump = SampleData(product, provider), tmp_path / "mailward.dump"
        subprocess.run(
            [program("pg_dump", "postgresql"), "-Fc", "-f", dump, product.postgres.url()], check=True
        )
        url = product.env["DATABASE_URL"] = product.postgres.new_database()
        subprocess.run([program("pg_restore", "postgresql"), "--no-owner", "-d", url, dump], check=True)
        sample.check()


def test_a_backup_of_sqlite_is_restored(tmp_path, provider):
    with installation(tmp_path) as product:
        sample, data = SampleData(product, provider), tmp_path / "data"
        (backup := tmp_path / "backup").mkdir()
        with closing(sqlite3.connect(data / "mailward.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(backup / "mailward.sqlite3")])
        for name in ("secret_key", "vault_keys"):
            shutil.copy(data / name, backup)
        product.env["MAILWARD_DATA_DIR"] = str(backup)
        sample.check()


def test_sqlite_moves_to_postgresql(tmp_path, provider):
    with installation(tmp_path) as product, Postgres(copy_of=migrated.postgres_folder()) as postgres:
        sample, data = SampleData(product, provider), tmp_path / "data"
        excluded = ["-e", "contenttypes", "-e", "auth.permission", "-e", "sessions"]
        product.run(
            "dumpdata", "--natural-foreign", *excluded, "-o", "mail.jsonl", "--format", "jsonl", check=True
        )
        product.env.update(production_settings(postgres.url(), ""))
        product.env["MAILWARD_VAULT_KEYS"] = (data / "vault_keys").read_text()
        product.run("loaddata", "mail.jsonl", check=True)
        sample.check()


def test_no_call_fails_once_postgresql_is_back(tmp_path):
    with installation(tmp_path, "production", WEB_CONCURRENCY="1") as product:
        product.web()
        agent = product.agent(hourly_limit=1000)
        waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        # Calls that wait for a lock each hold a connection, which fills the pool.
        with ThreadPoolExecutor(POOL_SIZE) as callers, psycopg.connect(product.postgres.url()) as blocker:
            blocker.execute("LOCK TABLE integrations_apikey")
            sends = [callers.submit(agent.send) for _ in range(POOL_SIZE)]
            until(lambda: product.sql(waiting) == [(POOL_SIZE,)], "every connection to be in use")
        assert all(send.result()["ok"] for send in sends)
        product.postgres.stop()
        product.postgres.start()
        assert [agent.try_send().status_code for _ in range(10)] == [200] * 10
