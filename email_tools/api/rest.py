"""The routes under /api/v1/."""

from typing import Any

from django.http import HttpResponse, JsonResponse
from rest_framework.request import Request

from email_tools.api.base import AgentView, with_idempotency_key
from email_tools.api.claims import ClaimArguments, claim_result, wanted_threads
from email_tools.api.forget import ForgetArguments, key_named
from email_tools.api.tokens import IssuedToken, IssueToken
from email_tools.claims import leases
from email_tools.policy import permissions
from email_tools.policy.guard import audiences, forgetting
from email_tools.tools import definitions, registry
from email_tools.tools.arguments.base import validate
from email_tools.tools.read_attachment import ReadAttachment
from inboxes import access, mime
from integrations.auth import credentials
from integrations.lib.errors import Refusal, UserFacingError, invalid
from integrations.lib.http import download, parse_json
from integrations.lib.times import iso


def _json_response(result: Any) -> JsonResponse:
    # Non-ASCII text is not escaped, because escapes would cost a model several times as many tokens.
    return JsonResponse(result, json_dumps_params={"ensure_ascii": False, "separators": (",", ":")})


class Tools(AgentView):
    """Lists the tools that the caller can use."""

    logged_as = "tools"

    def get(self, request: Request) -> JsonResponse:
        style = request.query_params.get("style", "").strip().lower()
        if style not in definitions.STYLES:
            raise invalid(
                {"style": [f"Leave it out, or use one of: {', '.join(filter(None, definitions.STYLES))}."]}
            )
        define, tools = definitions.STYLES[style], registry.tools_for(self.caller)
        return _json_response({"tools": [define(tool, self.caller.agent) for tool in tools]})


class Call(AgentView):
    """Runs a tool, with the request body as its arguments."""

    def post(self, request: Request, name: str) -> JsonResponse:
        def arguments() -> Any:
            return with_idempotency_key(request, name, parse_json(self.body() or b"{}"))

        return _json_response(registry.call(self.caller, name, arguments))


class Tokens(AgentView):
    """Issues a run token."""

    logged_as = "tokens"

    def post(self, request: Request) -> JsonResponse:
        credentials.require_issuer(self.caller)
        value, token = credentials.issue_token(
            self.caller, **validate(IssueToken, parse_json(self.body() or b"{}"))
        )
        result: IssuedToken = {"ok": True, "token": value, "expires_at": iso(token.expires_at)}
        response = _json_response(result)
        response["Cache-Control"] = "no-store"
        return response


class Forget(AgentView):
    """Makes one of the agent's keys forget what it has been shown."""

    logged_as = "forget"

    def post(self, request: Request) -> JsonResponse:
        credentials.require_issuer(self.caller)
        arguments = validate(ForgetArguments, parse_json(self.body() or b"{}"))
        forgetting.forget_key(key_named(self.caller, arguments["key"]), actor=f"key {self.caller.key}")
        return _json_response({"ok": True})


class Claims(AgentView):
    """Claims the thread that has waited longest for an answer, and issues a run token for it."""

    logged_as = "claims"

    def post(self, request: Request) -> JsonResponse:
        credentials.require_issuer(self.caller)
        arguments = validate(ClaimArguments, parse_json(self.body() or b"{}"), self.caller.agent.zone)
        claim = leases.claim(
            self.caller,
            wanted_threads(self.caller, arguments),
            lease_seconds=arguments["lease_seconds"],
            wait_seconds=arguments["wait_seconds"],
        )
        response = _json_response(claim_result(claim))
        response["Cache-Control"] = "no-store"
        return response


class Attachment(AgentView):
    """Downloads a received file. It needs the same grant as reading the file's text."""

    logged_as = "attachments"

    def get(self, request: Request, id: str) -> HttpResponse:
        permissions.require(self.caller, ReadAttachment())
        with audiences.recording(self.caller) as caller:
            raw, file = access.attachment(caller, id)
        try:
            content = mime.attachment_content(raw, file.part)
        except UserFacingError as error:
            raise Refusal("unavailable", str(error), hint="Repeat the request.", retry_after=5) from None
        return download(content, file.filename, file.content_type)
