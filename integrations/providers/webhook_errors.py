"""Turns the errors of webhook parsing into HTTP error responses."""

from collections.abc import Iterator
from contextlib import contextmanager

from integrations.lib.errors import Refusal, invalid
from integrations.providers import BadSignature, Malformed


@contextmanager
def provider_faults() -> Iterator[None]:
    """Raise BadSignature and Malformed as refusals with a 4xx status.

    After a 4xx, Postmark drops the webhook, while Resend retries it, which gives time to correct the secret.
    """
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
