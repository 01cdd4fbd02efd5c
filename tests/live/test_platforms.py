"""Mailward on Heroku, and behind PgBouncer."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from tests.support import migrated
from tests.support.calls import mail
from tests.support.needs import program
from tests.support.pgbouncer import pgbouncer
from tests.support.product import ADMIN_PASSWORD, LONG_TIMEOUTS, Product, installation, production_settings
from tests.support.services import Postgres
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.live
ROOT = Path(__file__).parents[2]


@pytest.fixture
def untrusted_redis(certificates):
    """The URL of a Redis that speaks only TLS, with a certificate that Mailward has no CA for."""
    port = free_port()
    line = [
        program("redis-server", "redis-server"), "--bind", "127.0.0.1", "--save", "",
        "--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no",
        "--tls-cert-file", "server.pem", "--tls-key-file", "server.key",
    ]  # fmt: skip
    with subprocess.Popen(line, cwd=certificates, stdout=subprocess.DEVNULL) as server:
        yield f"rediss://127.0.0.1:{port}"
        server.kill()


def test_everything_works_behind_pgbouncer_in_transaction_mode(tmp_path, provider):
    with (
        installation(tmp_path, "production", WEB_CONCURRENCY="1", **LONG_TIMEOUTS) as product,
        pgbouncer(product.postgres) as url,
    ):
        product.env["DATABASE_URL"] = url
        agent = product.declare_agent(provider, hourly_limit=1000)
        product.up()
        with ThreadPoolExecutor(8) as callers:
            answers = list(callers.map(lambda _: agent.try_send(), range(40)))
        assert [answer.status_code for answer in answers] == [200] * 40
        for answer in answers:
            agent.wait_for(answer.json()["message_id"], "sent")
        assert len(provider.sent) == 40
        agent.receive(mail("Pooled", "Rhubarb"))
        assert [found["subject"] for found in agent.messages(query="rhubarb")] == ["Pooled"]

        # Django fills a form's choices, and a dump, from server-side cursors unless told otherwise.
        browser = requests.Session()
        token = browser.get(f"{product.url}/admin/login/").cookies["csrftoken"]
        login = {"username": "admin", "password": ADMIN_PASSWORD, "csrfmiddlewaretoken": token}
        browser.post(f"{product.url}/admin/login/", login)
        assert agent.name in browser.get(f"{product.url}/admin/integrations/agent/add/").text
        assert "Pooled" in product.run("dumpdata", "inboxes", check=True).stdout


def test_look_ups_are_prepared_only_on_a_direct_connection(tmp_path):
    script = (
        "from django.db import connection; from integrations.lib.db import column; column('SELECT 42');"
        "cursor = connection.cursor(); cursor.execute('SELECT statement FROM pg_prepared_statements');"
        "print(cursor.fetchall())"
    )
    with Postgres(copy_of=migrated.postgres_folder()) as postgres, pgbouncer(postgres) as pooled:
        for url, prepared in ((postgres.url(), "[('SELECT 42',)]"), (pooled, "[]")):
            env = {**Product(tmp_path, **production_settings(url, "")).env, "MAILWARD_COMMAND": "web"}
            line = [
                sys.executable,
                "-m",
                "django",
                "shell",
                "--settings=config.settings",
                "-v0",
                "-c",
                script,
            ]
            assert subprocess.check_output(line, env=env, text=True).strip() == prepared


def test_the_procfile_runs_as_on_heroku(tmp_path, provider, untrusted_redis):
    """Each line runs in a shell on a disk of its own, and SIGTERM goes to every process at once."""
    lines = dict(re.findall(r"(\w+): (.+)", (ROOT / "Procfile").read_text()))
    [profile] = re.findall(r'export REDIS_URL="\$REDIS_URL.*', (ROOT / "docs/deployment.md").read_text())
    with installation(tmp_path, "production", MAILWARD_PUBLIC_URL="https://mail.example.com") as product:
        env = {**product.env, "REDIS_URL": untrusted_redis, "PORT": str(product.port), "WEB_CONCURRENCY": "2"}
        env.update(LONG_TIMEOUTS)
        env["PATH"] = f"{Path(product.command).parent}{os.pathsep}{env['PATH']}"
        del env["MAILWARD_DATA_DIR"]

        def start(name):
            (disk := tmp_path / name).mkdir()
            # On Heroku the router is on another machine. Here nothing may listen beyond loopback.
            line = f"{profile}; exec " + lines[name].replace("0.0.0.0", "127.0.0.1")
            dyno = subprocess.Popen(["bash", "-c", line], cwd=disk, env={**env, "DYNO": f"{name}.1"})
            product.processes.append(dyno)
            return dyno

        def healthy():
            with suppress(requests.ConnectionError):
                return requests.get(f"{product.url}/healthz?full=1", timeout=30).ok

        assert start("release").wait(120) == 0
        dynos = [start(name) for name in ("web", "worker", "beat")]
        agent = product.agent(provider)
        until(healthy, "every dyno", 120)
        agent.wait_for(agent.send()["message_id"], "sent")
        for pid in [pid for dyno in dynos for pid in product.family(dyno)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        assert [dyno.wait(120) for dyno in dynos] == [0, 0, 0]
        assert not [file for name in lines for file in (tmp_path / name).iterdir()]


def test_the_collectstatic_of_a_build_needs_no_settings_and_leaves_no_keys_behind(tmp_path):
    Product(tmp_path).run("collectstatic", "--noinput", "--traceback", check=True)
    assert not list(tmp_path.iterdir())


def test_sqlite_on_heroku_is_warned_about(tmp_path):
    assert "mailward.W002" in Product(tmp_path, DYNO="web.1").run("check", check=True).stderr


def test_postgresql_without_redis_is_warned_about_and_a_read_only_database_is_unhealthy(tmp_path):
    with installation(tmp_path, "production", REDIS_URL="", WEB_CONCURRENCY="1") as product:
        product.web()
        assert "REDIS_URL" in product.log.read_text() and "mailward.W001" in product.log.read_text()
        product.sql("ALTER SYSTEM SET default_transaction_read_only = on")
        product.sql("SELECT pg_reload_conf()")
        until(
            lambda: requests.get(f"{product.url}/healthz").json()["down"] == ["database (read-only)"],
            "an unhealthy answer",
        )


@pytest.mark.parametrize(
    ("name", "value"),
    [("MAILWARD_HTTPS_PROXY", "socks5://ann:hunter2@127.0.0.1"), ("MAILWARD_TRUSTED_PROXIES", "nginx")],
)
def test_a_bad_proxy_setting_stops_the_start(tmp_path, name, value):
    done = Product(tmp_path, **{name: value}).run("check")
    assert done.returncode == 1 and name in done.stderr
    assert "Traceback" not in done.stderr and "hunter2" not in done.stderr
