"""The answer to a provider's post that we cannot accept."""

from collections.abc import Iterator
from contextlib import contextmanager

from integrations.lib.errors import Refusal, invalid
from integrations.providers import BadSignature, Malformed


@contextmanager
def provider_faults() -> Iterator[None]:
    """Both are a 4xx: Postmark drops such a post, and Resend keeps it until the secret is put right."""
    try:
        yield
    except BadSignature:
        raise Refusal(
            "unauthenticated",
            "The signature is missing, wrong or too old.",
            hint="Check that Mailward has this webhook's signing secret.",
        ) from None
    except Malformed as error:
        raise invalid({"body": [str(error)]}) from None
