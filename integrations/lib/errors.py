"""Errors whose message is meant for a user or an agent, and the HTTP status of each API error code."""

from typing import Any

STATUS = {
    "invalid_arguments": 400,
    "reserved_headers": 400,
    "attachment_unavailable": 400,
    "unauthenticated": 401,
    "tool_not_allowed": 403,
    "confirmation_required": 403,
    "recipient_not_allowed": 403,
    "recipient_suppressed": 403,
    "loop_suspected": 403,
    "guard_blocked": 403,
    "token_exhausted": 403,
    "read_only": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "idempotency_conflict": 409,
    "not_cancellable": 409,
    "action_expired": 409,
    "thread_changed": 409,
    "in_use": 409,
    "conflict": 409,
    "too_large": 413,
    "rate_limited": 429,
    "internal_error": 500,
    "unavailable": 503,
}


class UserFacingError(Exception):
    """An error whose message can be shown to a person as it is. It must never contain a secret."""


class Refusal(Exception):
    """An API call that is not carried out. `error` says what is wrong, and `hint` what to do next."""

    def __init__(self, code: str, error: str, *, hint: str, **details: Any) -> None:
        super().__init__(error)
        self.code = code
        self.status = STATUS[code]
        self.error = error
        self.details = {"hint": hint, **details}

    @property
    def body(self) -> dict[str, Any]:
        return {"error": self.error, "code": self.code, "details": self.details}


def invalid(fields: dict[str, list[str]]) -> Refusal:
    """Build the `invalid_arguments` refusal from the error messages of each argument."""
    summary = " ".join(f"{name}: {messages[0]}" for name, messages in list(fields.items())[:5])
    return Refusal(
        "invalid_arguments",
        f"Invalid arguments. {summary}",
        hint="Correct the arguments named in `fields` and call again.",
        fields=fields,
    )


def not_found(what: str, hint: str) -> Refusal:
    return Refusal("not_found", f"There is no such {what}.", hint=hint)


def too_large(error: str, limit: int, hint: str = "Send less, or send a link to the file.") -> Refusal:
    return Refusal("too_large", error, hint=hint, limit=limit)
