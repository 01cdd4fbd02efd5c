"""What goes wrong with a data folder: lost keys, a full disk and a second `up`."""

import os
import resource
import shutil

import pytest
import requests

from tests.support.calls import mail
from tests.support.product import Product, installation
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.live
INTEGRATION = {"name": "main", "provider": "postmark", "from_address": "a@example.com", "api_key_env": "KEY"}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("template"), KEY="provider-key") as product:
        product.apply(integrations=[INTEGRATION])
    return product.folder


@pytest.fixture
def product(template, tmp_path):
    """A stopped installation that holds secrets."""
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    with Product(tmp_path, KEY="provider-key") as product:
        product.migrated = True
        yield product


def test_without_the_right_vault_keys_it_stops_and_says_what_to_restore(product):
    file = product.folder / "data/vault_keys"
    original_keys = file.read_bytes()
    file.unlink()
    for content in (None, b"", b"\xff\xfe", b"another key" * 4):
        if content is not None:
            file.write_bytes(content)
        assert product.start("up", "--port", str(product.port)).wait(60) == 1, content
        output = product.log.read_text()
        assert str(file) in output and "Restore" in output and "Traceback" not in output, content
        assert (file.read_bytes() if file.exists() else None) == content
        product.log.unlink()
    file.write_bytes(original_keys)
    product.run("apply", "config.toml", check=True)


def test_after_accepting_the_loss_the_secrets_can_be_entered_again(product):
    (product.folder / "data/vault_keys").unlink()
    product.env["MAILWARD_ACCEPT_LOST_VAULT_KEYS"] = "1"
    assert "Enter each secret again" in product.run("apply", "config.toml", check=True).stderr
    del product.env["MAILWARD_ACCEPT_LOST_VAULT_KEYS"]
    assert product.run("apply", "config.toml", check=True).stderr == ""


def test_a_second_up_is_refused_and_a_killed_one_blocks_nothing(product):
    first = product.up()
    assert product.start("up", "--port", str(free_port())).wait(60) == 1
    assert "already running" in product.log.read_text()
    assert requests.get(f"{product.url}/healthz", timeout=30).ok
    product.kill(first)
    product.up()


def test_healthz_shows_that_nothing_more_can_be_written(product):
    web = product.web()
    agent = product.agent()

    def health():
        response = requests.get(f"{product.url}/healthz", timeout=30)
        return response.status_code, response.json()["down"]

    def limit_files_to(size):
        for pid in product.family(web):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    for size in (100_000, os.path.getsize(product.folder / "data/mailward.sqlite3")):
        limit_files_to(size)
        assert health() == (503, ["disk"])
    limit_files_to(resource.RLIM_INFINITY)
    until(lambda: health() == (200, []), "a healthy answer")
    agent.receive(mail("After"))
    assert agent.subjects() == ["After"]


def test_commands_work_in_an_ascii_locale(product):
    product.env.update(LC_ALL="C", LANG="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    (product.folder / "büro.toml").write_text(
        '[[agents]]\nname = "Jürgen"\nowner_email = "j@example.com"\n'
        '[[inboxes]]\nname = "Büro"\nkind = "raw"\ntoken_env = "TOKEN"\n',
        encoding="utf-8",
    )
    product.env["TOKEN"] = "t" * 40
    assert "Jürgen" in product.run("apply", "büro.toml", check=True).stdout
    assert "not_found" not in product.run("call", "Jürgen", "check_email").stdout
    product.env["PYTHONIOENCODING"] = "ascii"
    assert "J\\xfcrgen" in product.run("apply", "büro.toml", check=True).stdout


def test_apply_says_that_a_file_is_empty(product):
    (product.folder / "new.toml").write_text("# To be written\n")
    assert "new.toml is empty" in product.run("apply", "new.toml", check=True).stdout
