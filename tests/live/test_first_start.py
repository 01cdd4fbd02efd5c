"""A newcomer's first minutes, with a build that is installed outside the checkout."""

import json
import re
import signal
import stat
import subprocess

import pytest
import requests

from tests.support import wheel
from tests.support.needs import program
from tests.support.product import LONG_TIMEOUTS, Product, installation
from tests.support.waiting import until

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return wheel.install(tmp_path_factory.mktemp("wheel"))


def test_the_printed_lines_send_a_mail_and_read_it_back(installed, tmp_path):
    program("curl", "curl")
    (folder := tmp_path / "empty").mkdir()
    (folder / "config.py").write_text("raise SystemExit('a stray file was imported')")
    with Product(folder, installed, **LONG_TIMEOUTS) as product:
        up = product.up(first_start=True)
        send, check = re.findall(r"^curl .*", product.log.read_text(), re.MULTILINE)

        def paste(line):
            return json.loads(subprocess.check_output(line, shell=True))

        assert paste(send)["status"] == "queued"
        assert until(lambda: paste(check)["messages"], "the mail")[0]["new_text"] == "My first mail."

        for page in ("/admin/login/", "/api/docs"):
            assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', requests.get(product.url + page).text)
            assert assets and all(requests.get(product.url + asset).ok for asset in assets)
        until(lambda: requests.get(f"{product.url}/healthz?full=1").ok, "worker and beat")
        for name in ("secret_key", "vault_keys", "mailward.sqlite3"):
            assert stat.S_IMODE((folder / "data" / name).stat().st_mode) == 0o600

        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0
        assert not re.search(r'"level": "(warning|error)"|Traceback|shutdown', product.log.read_text())
        product.log.unlink()
        product.up(first_start=True)
        assert len(paste(check)["messages"]) == 1 and "curl" not in product.log.read_text()


def test_the_wheel_brings_what_postgresql_and_redis_need(installed, tmp_path, provider):
    with installation(tmp_path, "production", command=installed, **LONG_TIMEOUTS) as product:
        agent = product.declare_agent(provider)
        product.up()
        agent.wait_for(agent.send()["message_id"], "sent")
        until(lambda: requests.get(f"{product.url}/healthz?full=1").ok, "worker and beat")
        assert "Traceback" not in product.log.read_text()


def test_every_module_of_the_wheel_finds_its_libraries(installed, tmp_path):
    [site] = installed.parents[1].glob("lib/*/site-packages")
    files = [file for top in site.iterdir() if not top.is_symlink() for file in top.rglob("*.py")]
    modules = [".".join(file.relative_to(site).with_suffix("").parts) for file in files]
    assert "config.celery" in modules
    lines = [f"__import__({module.removesuffix('.__init__')!r})" for module in modules]
    Product(tmp_path, installed).run("shell", "-c", "\n".join(lines), check=True)
