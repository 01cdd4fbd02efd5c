"""`verify_dkim`, with real signatures and a DNS server on loopback."""

import base64
import random
import socketserver
import threading

import dkim
import dns.message
import dns.rcode
import dns.resolver
import dns.rrset
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from django.db import connections

from inboxes import dkim_keys, mime
from tests.inboxes.sync.test_polling import poll
from tests.support.calls import ADA, mail

KEY = rsa.generate_private_key(65537, 2048)
PRIVATE = KEY.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
PUBLIC = KEY.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
RECORD = f"v=DKIM1; k=rsa; p={base64.b64encode(PUBLIC).decode()}"
MAIL = mail()
PASSED = b"Authentication-Results: mx.google.com; dmarc=pass header.from=example.org\r\n"


def signed(raw=MAIL, domain="example.org", selector="mail", **options):
    return dkim.sign(raw, selector.encode(), domain.encode(), PRIVATE, **options) + raw


def signed_without_from():
    """`dkim.sign` refuses to make such a signature, but `dkim.verify` accepts one."""
    headers, _ = dkim.rfc822_parse(signed())
    tags = dkim.util.parse_tag_value(headers[0][1]) | {b"h": b"subject", b"b": b"0" * 60}
    signer = dkim.DKIM(MAIL)
    signer.hasher = dkim.HASH_ALGORITHMS[b"rsa-sha256"]
    policy = dkim.CanonicalizationPolicy.from_c_value(tags[b"c"])
    key = dkim.parse_pem_private_key(PRIVATE)
    value = signer.gen_header(list(tags.items()), [b"subject"], policy, b"DKIM-Signature", key)
    return b"DKIM-Signature: " + value + MAIL


class Answer(socketserver.BaseRequestHandler):
    def handle(self):
        data, socket = self.request
        query = dns.message.from_wire(data)
        name, response = query.question[0].name, dns.message.make_response(query)
        self.server.asked.append(str(name))
        self.server.in_transaction.append(len(self.server.database.atomic_blocks) > self.server.depth)
        if self.server.fault == "silence":
            return
        if self.server.fault:
            response.set_rcode(dns.rcode.from_text(self.server.fault))
        else:
            strings = f'"{RECORD[:200]}" "{RECORD[200:]}"'
            response.answer.append(dns.rrset.from_text(name, 60, "IN", "TXT", strings))
        socket.sendto(response.to_wire(), self.client_address)


@pytest.fixture(autouse=True)
def name_server(monkeypatch, database):
    """Gives the one key under every name, unless `fault` is set."""
    with socketserver.UDPServer(("127.0.0.1", 0), Answer) as server:
        server.asked, server.in_transaction, server.fault = [], [], ""
        server.database = connections["default"]
        server.depth = len(server.database.atomic_blocks)  # The test's own transaction.
        resolver = dns.resolver.Resolver(configure=False)
        resolver.nameservers, resolver.port = ["127.0.0.1"], server.server_address[1]
        monkeypatch.setattr(dns.resolver, "default_resolver", resolver)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def verified(agent):
    return [message["sender_verified"] for message in agent.messages()]


VALID = {
    "plain": signed(),
    "bare line feeds": signed().replace(b"\r\n", b"\n"),
    "domain in capitals": signed(domain="EXAMPLE.org"),
    "below other signatures": b"DKIM-Signature: broken\r\n" + signed(signed(), "example.net"),
}
WORTHLESS = {
    "unsigned": MAIL,
    "another domain": signed(domain="example.net"),
    "a subdomain": signed(domain="users.example.org"),
    "a parent domain": signed(mail(sender="ada@news.example.org")),
    "changed body": signed() + b"And pay me.\r\n",
    "changed sender": signed().replace(ADA.encode(), b"eve@example.org"),
    "body length": signed(length=True) + b"And pay me.\r\n",
    "SHA-1": signed(signature_algorithm=b"rsa-sha1"),
    "From not signed": signed_without_from(),
    "second From": b"From: eve@example.org\r\n" + signed(),
    "second Subject": b"Subject: Pay me\r\n" + signed(),
    "two senders": signed(mail(sender=f"{ADA}, eve@example.org")),
    "too costly to check": signed(MAIL + b" " * 20_000 + b"x\r\n"),
}


@pytest.mark.parametrize("case", [*VALID, *WORTHLESS])
def test_only_the_senders_own_signature_over_the_whole_mail_counts(new_agent, name_server, case):
    agent = new_agent(inbox={"verify_dkim": True})
    agent.receive((VALID | WORTHLESS)[case])
    assert verified(agent) == [case in VALID]
    assert not any(name_server.in_transaction)


def test_dns_is_not_asked_unless_it_is_needed(new_agent, name_server):
    off, by_host = new_agent(), new_agent(inbox={"verify_dkim": True, "trusted_authserv_id": "gmail"})
    for agent in (off, by_host):
        agent.receive(PASSED + signed())
    assert (verified(off), verified(by_host), name_server.asked) == ([False], [True], [])


def test_postmarks_mail_is_verified_by_dkim_alone(new_agent):
    agent = new_agent(inbox={"kind": "postmark", "verify_dkim": True, "trusted_authserv_id": "gmail"})
    for raw in (PASSED + mail(), signed()):
        agent.hook("inbound", {"RawEmail": raw.decode(), "Headers": [{"Name": "Return-Path", "Value": ADA}]})
    assert verified(agent) == [True, False]


@pytest.mark.parametrize("fault", ["NXDOMAIN", "SERVFAIL", "NOERROR", "silence"])
def test_mail_is_stored_unverified_when_dns_fails(new_agent, name_server, monkeypatch, fault):
    if fault == "silence":
        monkeypatch.setattr(dkim_keys, "LOOKUP_SECONDS", 1)
    name_server.fault = fault
    agent = new_agent(inbox={"verify_dkim": True})
    agent.receive(signed())
    assert verified(agent) == [False] and name_server.asked[0] == "mail._domainkey.example.org."


@pytest.mark.parametrize(("fault", "selectors"), [("", "aaa"), ("silence", "abc")])
def test_a_polled_batch_shares_its_keys_and_its_time(
    new_agent, dovecot, mailbox, name_server, monkeypatch, fault, selectors
):
    monkeypatch.setattr(dkim_keys, "BATCH_SECONDS", 1 if fault else 20)
    name_server.fault = fault
    agent = new_agent(inbox=mailbox | {"verify_dkim": True})
    for selector in selectors:
        dovecot.deliver(mailbox["username"], signed(mail(), selector=selector))
    poll(agent)
    assert verified(agent) == [not fault] * 3
    assert name_server.asked == ["a._domainkey.example.org."]


def test_a_damaged_signature_never_verifies_a_changed_body_or_causes_an_error(caplog):
    chance, raw = random.Random(1), signed() + b"And pay me.\r\n"
    for _ in range(300):
        at = chance.randrange(raw.index(MAIL))
        damaged = (
            raw[:at] + chance.choice([b"", b";", b"=", b"\xff", b"\r\n", b"; i=", b"; l=1;"]) + raw[at + 1 :]
        )
        assert not mime.signed_by_sender(damaged, lambda name: RECORD.encode())
    assert not caplog.records
