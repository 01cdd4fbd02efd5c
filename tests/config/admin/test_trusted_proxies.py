from ipaddress import ip_network

import pytest
from django.test import Client, RequestFactory
from hypothesis import given
from hypothesis import strategies as st

from config.client_address import client_address
from tests.support.visitor import PASSWORD


@pytest.fixture(autouse=True)
def trusted(settings):
    settings.MAILWARD_TRUSTED_PROXIES = [ip_network("10.0.0.0/8")]


def address_of(peer, forwarded):
    return client_address(RequestFactory().get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded))


def test_the_lockout_counts_the_client_behind_the_proxy(admin):
    def log_in(password, forwarded):
        client = Client(REMOTE_ADDR="10.0.0.1", HTTP_X_FORWARDED_FOR=forwarded)
        return client.post("/admin/login/", {"username": "admin", "password": password}).status_code

    assert [log_in("wrong", f"198.51.100.{n}, 192.0.2.1") for n in range(5)] == [200, 200, 200, 200, 429]
    assert log_in(PASSWORD, "192.0.2.1") == 429
    assert log_in(PASSWORD, "192.0.2.2") == 302


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.9", "192.0.2.1", "192.0.2.9"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("10.0.0.1", "192.0.2.1, unknown", "10.0.0.1"),
        ("10.0.0.1", "192.0.2.1,10.0.0.2", "192.0.2.1"),
        ("::ffff:10.0.0.1", "192.0.2.1:5000", "192.0.2.1"),
        ("10.0.0.1", "[2001:DB8::1]:5000", "2001:db8::1"),
    ],
)
def test_the_client_is_the_nearest_address_that_is_not_trusted(peer, forwarded, client):
    assert address_of(peer, forwarded) == client


@given(st.text() | st.ip_addresses().map(str))
def test_nothing_that_the_client_writes_changes_its_address(written):
    assert address_of("10.0.0.1", f"{written}, 192.0.2.1") == "192.0.2.1"
