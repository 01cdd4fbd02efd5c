"""The secrets here are made up, and are put together from pieces so that no scanner reports this file."""

import json
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from email_tools.policy.guard.content import Content, File
from email_tools.policy.guard.credentials import MAILWARD_KEY, kinds_in, mailward_keys_in
from integrations.auth.credentials import add_token
from integrations.models import Agent, ApiKey, ManagementKey, Run
from integrations.vault import digest


def made_up(prefix, length):
    return prefix + ("A1B2C3D4" * 20)[:length]


SECRETS = {
    **{made_up(f"{prefix}_", 43): MAILWARD_KEY for prefix in ("mw", "mwr", "mwm", "mwo")},
    **{f"-----BEGIN {kind}PRIVATE" + " KEY-----": "a private key" for kind in ("", "RSA ", "OPENSSH ")},
    made_up("AKIA", 16): "an AWS access key",
    made_up("aws_secret_access_key = ", 40): "an AWS secret key",
    made_up("AIza", 35): "a Google API key",
    made_up("ghp_", 36): "a GitHub token",
    made_up("github_pat_", 82): "a GitHub token",
    made_up("glpat-", 20): "a GitLab token",
    made_up("sk_live_", 24): "a Stripe key",
    made_up("sk-ant-api03-", 95): "an Anthropic API key",
    made_up("sk-proj-", 100): "an OpenAI API key",
    made_up("sk-", 48): "an OpenAI API key",
    made_up("hf_", 34): "a Hugging Face token",
    made_up("xoxb-1", 40): "a Slack token",
}


def everywhere(secret):
    encoded = b64encode(secret.encode())
    return [
        Content(subject=secret),
        Content(subject=f"=?utf-8?b?{encoded.decode()}?="),
        Content(text=f"Here it is: {secret}, as asked."),
        Content(html=f"<p>{secret[:2]}<b>&#{ord(secret[2])};{secret[3:]}</b></p>"),
        Content(html=f'<a href="https://docs.example.com/?key={secret}&amp;page=2">x</a>'),
        Content(headers={"X-Note": secret}),
        Content(files=[File(secret, "image/png", b"")]),
        Content(files=[File("id", "application/octet-stream", secret.encode())]),
        Content(files=[File("a.json", "application/json", json.dumps({"a": f"b\n{secret}"}).encode())]),
        Content(files=[File("a.txt", "text/plain", secret.encode("utf-16"))]),
        Content(files=[File("a.eml", "message/rfc822", b"Content-Transfer-Encoding: base64\n\n" + encoded)]),
    ]


@pytest.mark.parametrize(("secret", "kind"), SECRETS.items(), ids=range(len(SECRETS)))
def test_a_credential_is_named_by_its_kind_wherever_it_stands(secret, kind):
    for content in everywhere(secret):
        assert kinds_in(content) == [kind], content


@given(st.sampled_from(list(SECRETS)), st.text(), st.sampled_from(" \n\"'=:(/>"), st.text())
def test_no_text_around_a_credential_hides_it(secret, before, separator, after):
    assert SECRETS[secret] in kinds_in(Content(text=f"{before}{separator}{secret} {after}"))


@pytest.mark.parametrize(
    "text",
    [
        "Keys begin with mw_ or sk-, such as sk_live_... or ghp_xxx. Set AWS_SECRET_ACCESS_KEY first.",
        made_up("task-", 48),
        made_up("pk_live_", 24),
        "-----BEGIN PUBLIC KEY----- -----BEGIN CERTIFICATE-----",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, order 123e4567-e89b-12d3-a456-426614174000",
    ],
)
def test_talk_about_credentials_passes(text):
    assert kinds_in(Content(text=text)) == []


@pytest.fixture
def key(database):
    agent = Agent.objects.create(name="desk")
    return ApiKey.objects.create(agent=agent, name="from-config", digest=digest("unused"))


def store(key, value):
    ApiKey.objects.filter(pk=key.pk).update(digest=digest(value))


@pytest.mark.parametrize(
    "value", [made_up("", 32), made_up("a+b/c.", 30) + "=="], ids=["plain", "punctuated"]
)
def test_a_key_from_the_config_file_is_found_by_its_hash(key, value):
    store(key, value)
    for content in everywhere(value):
        assert mailward_keys_in(content), content
    assert not mailward_keys_in(Content(text=value[:-1] + "x"))


@given(
    st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=32, max_size=60)
    | st.lists(st.sampled_from(["correct", "horses", "battery"]), min_size=5, max_size=8).map(" ".join),
    st.sampled_from(["{}", "The key is {} for now.", 'Use "{}".', "It is:\n`{}`\n"]),
)
def test_any_key_is_found_in_a_sentence(key, value, sentence):
    store(key, value)
    assert mailward_keys_in(Content(text=sentence.format(value)))


@pytest.mark.every_database
@pytest.mark.parametrize("words_before", [0, 500])
def test_a_key_is_found_among_many(key, words_before):
    ApiKey.objects.bulk_create(
        ApiKey(agent=key.agent, name=f"k{n}", digest=digest(str(n))) for n in range(300)
    )
    ManagementKey.objects.create(name="deploy", digest=digest(made_up("", 40)))
    before = "\n".join(f"{number:032}" for number in range(words_before))
    assert mailward_keys_in(Content(text=f"{before} {made_up('', 40)}"))
    assert not mailward_keys_in(Content(text=f"{before} {made_up('', 41)}"))


@pytest.mark.every_database
def test_a_token_is_found_inside_a_word(key):
    token, _ = add_token(Run.objects.create(agent=key.agent, key=key, context=key.context))
    assert mailward_keys_in(Content(text=f"x{token}x"))


def test_the_number_of_queries_is_bounded(key, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert not mailward_keys_in(Content(subject="Hello", text="Thanks, Ada.\nSee you on Monday."))
    with django_assert_num_queries(2):
        assert not mailward_keys_in(Content(text=" ".join(f"mwr_{number:043}" for number in range(2000))))
