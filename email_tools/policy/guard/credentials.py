"""The guard's rule for credentials: no mail may hold a key, a token or a private key.

This catches a credential that a model passes on as it found it. It cannot catch one that was encoded.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice

from django.db import connection
from django.db.models import QuerySet

from email_tools.policy.guard import file_text
from email_tools.policy.guard.content import Content, File
from email_tools.policy.guard.finders import html_text
from integrations.models import ApiKey, ManagementKey, RunToken
from integrations.vault import digest

MAILWARD_KEY = "a Mailward key or token"


def _format(prefix: str, rest: str) -> re.Pattern[str]:
    """Match `prefix` at the start of a word. Looking behind only after the prefix keeps the search fast."""
    return re.compile(rf"{prefix}(?<![A-Za-z0-9]{prefix}){rest}", re.ASCII)


_FORMATS = [
    (MAILWARD_KEY, _format("mw", r"[mor]?_[\w-]{43}")),
    ("a private key", re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")),
    ("a private key", re.compile(r"---- BEGIN SSH2 ENCRYPTED PRIVATE KEY")),
    ("a private key", re.compile(r"PuTTY-User-Key-File-\d:")),
    ("a private key", re.compile(r"AGE-SECRET-KEY-1[A-Z0-9]{58}")),
    ("an AWS access key", _format("A[KS]IA", r"[A-Z0-9]{16}(?![A-Za-z0-9])")),
    ("an AWS secret key", re.compile(r"_(?i:secret_access_key)\W{1,5}[A-Za-z0-9+/]{40}")),
    ("a Google API key", _format("AIza", r"[\w-]{35}(?![\w+/-])")),
    ("a Google OAuth secret", _format("GOCSPX-", r"[\w-]{28}")),
    ("a Google OAuth token", _format(r"ya29\.", r"[\w-]{30}")),
    ("an Azure storage key", _format("AccountKey=", r"[A-Za-z0-9+/]{86}==")),
    ("a DigitalOcean token", _format("do[opr]_v1_", r"[a-f0-9]{64}")),
    ("a GitHub token", _format("gh[oprsu]_", r"[A-Za-z0-9]{36}")),
    ("a GitHub token", _format("github_pat_", r"\w{50}")),
    ("a GitLab token", _format("glpat-", r"[\w-]{20}")),
    ("an npm token", _format("npm_", r"[A-Za-z0-9]{36}")),
    ("a PyPI token", _format("pypi-AgE", r"[\w-]{50}")),
    ("a Stripe key", re.compile(r"k_(?<=[rs]k_)(?:live|test)_[A-Za-z0-9]{20}")),
    ("a Square token", _format("sq0(?:atp|csp)-", r"[\w-]{22}")),
    ("a webhook signing secret", _format("whsec_", r"[A-Za-z0-9+/]{22}")),
    ("an Anthropic API key", _format("sk-ant-", r"[\w-]{32}")),
    ("an OpenAI API key", _format("sk-", r"(?:(?:proj|svcacct|admin)-[\w-]{32}|[A-Za-z0-9]{32})")),
    ("an OpenRouter API key", _format("sk-or-v1-", r"[a-f0-9]{64}")),
    ("a Groq API key", _format("gsk_", r"[A-Za-z0-9]{48}")),
    ("a Hugging Face token", _format("hf_", r"[A-Za-z0-9]{34}")),
    ("a Slack token", _format("xox[abeprs]-", r"\d[A-Za-z0-9-]{10}")),
    ("a SendGrid key", _format(r"SG\.", r"[\w-]{22}\.[\w-]{43}")),
    ("a Resend key", _format("re_", r"[A-Za-z0-9]{8}_[A-Za-z0-9]{24}(?![A-Za-z0-9])")),
]

# The limits of `validate_key`.
_MIN_KEY, _MAX_KEY = 32, 1000
_GENERATED = re.compile(r"mw[mor]?_[\w-]{43}", re.ASCII)
_LONG_WORD = re.compile(rf"(?<![!-~])[!-~]{{{_MIN_KEY},}}+")
_LONG_NAME = re.compile(rf"(?<![\w-])[\w-]{{{_MIN_KEY},}}+", re.ASCII)
_LONG_LINE = re.compile(rf"(?<![ -~])[ -~]{{{_MIN_KEY},}}+")
_PUNCTUATION = "\"'`*()[]<>.,;:!?"
_MAX_WORDS_IN_KEY = 8
# Parts of words and runs of words are far more than the words, so only this many of each are tried.
_MAX_GUESSES = 100_000
_MAX_IN_QUERY = 450
_FEW_KEYS = 200


def kinds_in(content: Content) -> list[str]:
    """Name the kinds of credential that the content holds, by their formats."""
    text = _all_text(content)
    return list(dict.fromkeys(kind for kind, pattern in _FORMATS if pattern.search(text)))


def mailward_keys_in(content: Content) -> bool:
    """Whether the content holds one of this server's keys or tokens. It makes at most three queries.

    A key from the config file has no format, and only its hash is stored. So whatever could be a key is
    hashed: words, their parts between punctuation, and runs of a few words, since a key may have spaces.
    """
    text = _all_text(content)
    generated = list(dict.fromkeys(_GENERATED.findall(text)))
    tokens = [digest(word) for word in generated[:_MAX_IN_QUERY]]
    if tokens and RunToken.objects.filter(digest__in=tokens).exists():
        return True

    words = dict.fromkeys(_LONG_WORD.findall(text))
    candidates = chain(
        generated,
        words,
        (word.strip(_PUNCTUATION) for word in words),
        (name for word in words for name in _LONG_NAME.findall(word)),
        islice((part for word in words for part in _parts_of_word(word)), _MAX_GUESSES),
        islice(_runs_of_words(text), _MAX_GUESSES),
    )
    hashes = (digest(candidate) for candidate in candidates if _MIN_KEY <= len(candidate) <= _MAX_KEY)
    first = list(islice(hashes, _MAX_IN_QUERY + 1))
    if not first:
        return False
    # Most servers have so few keys that loading them is quicker than a query with many hashes.
    rows = _some_stored_hashes(_FEW_KEYS + 1)
    stored = set(rows)
    if len(rows) > _FEW_KEYS:
        stored = set(_stored_hashes(digest__in=first) if len(first) <= _MAX_IN_QUERY else _stored_hashes())
    return not stored.isdisjoint(chain(first, hashes))


def _some_stored_hashes(limit: int) -> list[str]:
    """This runs for nearly every mail, and building it with the ORM takes longer than running it."""
    tables = (f"SELECT digest FROM {model._meta.db_table}" for model in (ApiKey, ManagementKey))
    with connection.cursor() as cursor:
        cursor.execute(f"{' UNION ALL '.join(tables)} LIMIT %s", [limit])
        return [row[0] for row in cursor.fetchall()]


def _stored_hashes(**filters: list[str]) -> QuerySet[ApiKey, str]:
    of_agents = ApiKey.objects.filter(**filters).order_by().values_list("digest", flat=True)
    return of_agents.union(ManagementKey.objects.filter(**filters).order_by().values_list("digest"), all=True)


def _parts_of_word(word: str) -> Iterator[str]:
    """Yield each part that lies between punctuation, such as the key in `?key=...&page=2`."""
    if len(word) > 2 * _MAX_KEY:
        return
    marks = [mark.start() for mark in re.finditer(r"[^A-Za-z0-9]", word)]
    for start in [0, *(mark + 1 for mark in marks)]:
        yield from (word[start:end] for end in [*marks, len(word)] if end - start >= _MIN_KEY)


def _runs_of_words(text: str) -> Iterator[str]:
    for match in _LONG_LINE.finditer(text):
        line = match[0].strip()
        yield line
        yield from re.findall(r'"([^"]++)"', line)
        words = line.split(" ")
        for start, run in enumerate(words):
            for word in words[start + 1 : start + _MAX_WORDS_IN_KEY]:
                run = f"{run} {word}"
                if len(run) >= _MIN_KEY:
                    yield run
                    if (bare := run.strip(_PUNCTUATION)) != run:
                        yield bare


def _all_text(content: Content) -> str:
    texts = [content.text, *_with_shown_text(content.html)]
    texts += [f"{name}: {value}" for name, value in content.header_texts()]
    for file in content.files:
        texts += [file.name, file.content_type, *_file_texts(file)]
    text = "\n".join(dict.fromkeys(texts))
    # In JSON or a URL, an escape such as `\n` or `%20` would join the credential to a word before it.
    separated = re.sub(r"\\[nrt]|%[0-9A-F]{2}", " ", text)
    return text if separated == text else f"{text}\n{separated}"


def _with_shown_text(html: str) -> list[str]:
    """Return HTML as written and as shown, because tags and entities can split a credential."""
    return [html, html_text.decode_entities(html), html_text.readings(html)[0]] if html else []


def _file_texts(file: File) -> Iterator[str]:
    try:
        for part in file_text.unpack(file):
            if _is_text(part):
                for text in file_text.decodings(part):
                    yield from _with_shown_text(text) if text.lstrip().startswith("<") else [text]
    except file_text.TooComplex:
        return  # The mail's undecoded text has been searched.


def _is_text(file: File) -> bool:
    """Go by the bytes as well as the type, since a key file is often sent as `application/octet-stream`."""
    if file.content_type.lower().startswith("text/") or file.data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return True
    start = file.data[:1024].replace(b"\x00", b"")
    return len(re.findall(rb"[\x01-\x08\x0e-\x1a]", start)) <= len(start) // 100
