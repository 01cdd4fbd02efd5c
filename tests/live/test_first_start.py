"""A newcomer's first minutes, with a build that is installed outside the checkout."""

import json
import re
import shutil
import signal
import stat
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import requests

from tests.support.needs import program
from tests.support.product import Product
from tests.support.waiting import until

pytestmark = pytest.mark.live
ROOT = Path(__file__).parents[2]


@pytest.fixture
def installed(tmp_path):
    """The `mailward` command of a wheel. Its environment borrows the libraries, and not the checkout."""
    shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "mailward-data", "tests"))
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, tmp_path / "source"]
    subprocess.run(build, check=True, capture_output=True)
    shutil.rmtree(tmp_path / "source")
    venv.create(tmp_path / "env")
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl")], check=True)
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return tmp_path / "env/bin/mailward"


def test_the_printed_lines_send_a_mail_and_read_it_back(installed, tmp_path):
    program("curl", "curl")
    (folder := tmp_path / "empty").mkdir()
    (folder / "config.py").write_text("raise SystemExit('a stray file was imported')")
    with Product(folder, installed) as product:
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
