"""Which Authentication-Results headers verify a sender."""

import random

import pytest

from inboxes import mime

PASS, FAIL = "dmarc=pass header.from=example.org", "dmarc=fail header.from=example.org"
RECEIVED = "Received: from out.example.org by mx.example.com"
# Each host's headers, in the shape in which it writes them.
HOSTS = {
    "gmail": [
        "mx.google.com;\r\n dkim=pass header.i=@example.org;\r\n spf=pass (google.com: domain of "
        "ada@example.org designates 192.0.2.1) smtp.mailfrom=ada@example.org;\r\n"
        " dmarc={} (p=REJECT sp=REJECT dis=NONE) header.from=example.org"
    ],
    "microsoft": [
        "spf=softfail (sender IP is 192.0.2.1)\r\n smtp.mailfrom=example.org; dkim=pass (signature was "
        "verified)\r\n header.d=example.org;dmarc={} action=none header.from=example.org;compauth=pass"
    ],
    "fastmail": [
        "phl-mx-01.messagingengine.com;\r\n x-csa=none",
        "phl-mx-01.messagingengine.com;\r\n bimi=skipped (DMARC Policy is not at enforcement)",
        "phl-mx-01.messagingengine.com;\r\n arc=none (no signatures found)",
        "phl-mx-01.messagingengine.com;\r\n dmarc={} policy.published-domain-policy=none\r\n"
        " (p=none,d=none) policy.policy-from=p\r\n header.from=example.org;\r\n iprev=pass",
    ],
    "yahoo": ["atlas7.aol.mail.ne1.yahoo.com;\r\n spf=pass;\r\n dmarc={}(p=NONE) header.from=example.org;"],
    "icloud": [
        "bimi.icloud.com; bimi=none",
        "dmarc.icloud.com; dmarc={} header.from=example.org",
        "spf.icloud.com; spf=pass",
    ],
}


def verified(trusted, results, sender="ada@example.org"):
    lines = [value if value == RECEIVED else f"Authentication-Results: {value}" for value in results]
    raw = "\r\n".join([*lines, f"From: {sender}", "", "Hello"]).encode()
    parsed = mime.parse(raw, trusted_authserv_id=trusted)
    assert "could not be parsed" not in parsed.problem
    return parsed.sender_verified


def written_by(host, verdict):
    return [header.format(verdict) for header in HOSTS[host]]


@pytest.mark.parametrize("host", HOSTS)
def test_a_preset_trusts_its_own_hosts_pass_and_no_other(host):
    passed = [RECEIVED, *written_by(host, "pass")]
    assert [preset for preset in ["", *HOSTS] if verified(preset, passed)] == [host]
    assert verified(f" {host.upper()} ", passed)
    assert not verified(host, [*written_by(host, "fail"), *written_by(host, "pass")])


def test_spf_pass_is_another_name_for_microsoft():
    assert verified("spf=pass", written_by("microsoft", "pass"))
    assert not verified("spf=pass", ["dkim=none header.d=none;dmarc=none action=none", f"spf=pass; {PASS}"])


@pytest.mark.parametrize(
    ("trusted", "results", "expected"),
    [
        ("a.example.com", [f"b.example.com; {FAIL}", RECEIVED, f"a.example.com; {PASS}"], False),
        ("a.example.com", [f"b.example.com; {PASS}", f"a.example.com; {PASS}"], False),
        ("a.example.com", ["filter.example.com; spf=pass", RECEIVED, f"a.example.com; {PASS}"], True),
        ("a.example.com", ["a.example.com; spf=fail", f"a.example.com; {PASS}"], False),
        ("a.example.com", ['"A.example.com" 1; DMARC = Pass header.from = "Example.org"'], True),
        ("a.example.com", [f"a.example.com; {PASS}; {FAIL}"], False),
        ("a.example.com", [f"a.example.com; {PASS} header.from=example.net"], False),
        ("a.example.com", ["a.example.com; dmarc=bestguesspass header.from=example.org"], False),
        ("a.example.com", [f'a.example.com; spf=pass smtp.mailfrom="; {PASS} "@example.net'], False),
        ("*.example.com", ["a.example.com; spf=pass", f"b.example.com; {PASS}"], True),
        ("*.example.com", ["a.example.com; spf=pass", RECEIVED, f"a.example.com; {PASS}"], False),
        ("*.example.com", ["a.example.com; spf=pass", "example.net; none", f"a.example.com; {PASS}"], False),
        ("*.example.com", [f"a.example.com; spf=none smtp.helo=(; {FAIL}", f"a.example.com; {PASS}"], False),
        ("*.example.com", [f"a.example.com; x={'y' * 30_000}; {FAIL}", f"a.example.com; {PASS}"], False),
        ("*.example.com", [f"a.notexample.com; {PASS}"], False),
        ("*.example.com", [f"a.example.com.example.net; {PASS}"], False),
        ("yahoo", ["a.yahoo.com; spf=fail", f"a.yahoo.com; {PASS}"], False),
        ("microsoft", ["spf=fail", f"spf=pass; {PASS}"], False),
    ],
)
def test_the_topmost_verdict_decides_if_it_stands_where_the_host_writes(trusted, results, expected):
    assert verified(trusted, results) is expected


@pytest.mark.parametrize(
    ("sender", "passed_for", "expected"),
    [
        ("ada@news.example.org", "example.org", True),
        ("ada@example.org", "ada@example.org", True),
        ("ada@bücher.example", "xn--bcher-kva.example", True),
        ("ada@example.org", "news.example.org", False),
        ("ada@notexample.org", "example.org", False),
        ("ada@example.org", "org", False),
        ("ada@example.org, bo@example.org", "example.org", False),
        ("ada@example.org\r\nFrom: bo@example.org", "example.org", False),
        ("ada@example.org\r\n" + "X: y\r\n" * 10_000 + "From: bo@example.org", "example.org", False),
        ("", "example.org", False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_pass_must_be_for_the_domain_of_the_only_sender(sender, passed_for, expected):
    assert verified("gmail", [f"mx.google.com; dmarc=pass header.from={passed_for}"], sender) is expected


@pytest.mark.parametrize("host", HOSTS)
def test_nothing_below_the_hosts_verdict_changes_it(host):
    rng = random.Random(1)
    forgeries = [RECEIVED, *(line for h in HOSTS for v in ("pass", "fail") for line in written_by(h, v))]
    for _ in range(100):
        verdict = rng.choice(["pass", "fail", "none", "temperror"])
        below = rng.choices(forgeries, k=rng.randrange(6))
        assert verified(host, [*written_by(host, verdict), *below]) is (verdict == "pass")
