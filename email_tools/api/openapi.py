"""The OpenAPI document and the page that shows it. It uses the same schemas as the tool list and MCP."""

from importlib.metadata import version
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from email_tools.api.claims import ClaimArguments, ClaimResult
from email_tools.api.forget import ForgetArguments
from email_tools.api.tokens import IssuedToken, IssueToken
from email_tools.tools import definitions
from email_tools.tools.base import Tool
from email_tools.tools.registry import all_tools
from email_tools.tools.results import Result
from email_tools.tools.schemas import REFUSAL, Schema, input_schema, result_schema, type_schema
from integrations.lib.errors import STATUS


def _json(schema: Schema) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _parameter(name: str, location: str, **schema: Any) -> dict[str, Any]:
    return {
        "name": name,
        "in": location,
        "required": location == "path",
        "schema": {"type": "string", **schema},
    }


def _operation(name: str, summary: str, content: dict[str, Any], **extra: Any) -> dict[str, Any]:
    refusals = {
        str(status): {
            "description": ", ".join(code for code in STATUS if STATUS[code] == status),
            "content": _json({"$ref": "#/components/schemas/Refusal"}),
        }
        for status in sorted(set(STATUS.values()))
    }
    responses = {"200": {"description": "Done.", "content": content}, **refusals}
    return {
        "operationId": name,
        "summary": summary,
        "tags": ["Other routes"],
        "responses": responses,
        **extra,
    }


def _tool_operation(tool: Tool) -> dict[str, Any]:
    parameters = []
    if tool.takes_idempotency_key:
        parameters.append(_parameter("Idempotency-Key", "header", maxLength=256))
    return _operation(
        tool.name,
        tool.title,
        _json(result_schema(tool)),
        description=tool.get_description(),
        tags=["Tools"],
        requestBody={"required": True, "content": _json(input_schema(tool.arguments))},
        parameters=parameters,
    )


def document() -> dict[str, Any]:
    """Describe the routes that agents call. config.api.openapi adds the management API, and serves it."""
    listed = {"type": "array", "items": {"type": "object"}}
    list_tools = _operation(
        "list_tools",
        "List the tools that this caller can use",
        _json({"type": "object", "properties": {"tools": listed}, "required": ["tools"]}),
        parameters=[_parameter("style", "query", enum=[style for style in definitions.STYLES if style])],
    )
    issue_token = _operation(
        "issue_token",
        "Issue a run token",
        _json(type_schema(IssuedToken)),
        requestBody={"content": _json(input_schema(IssueToken))},
    )
    forget = _operation(
        "forget",
        "Make one of the agent's keys forget the mail that it has been shown",
        _json(type_schema(Result)),
        requestBody={"required": True, "content": _json(input_schema(ForgetArguments))},
    )
    claim_thread = _operation(
        "claim_thread",
        "Claim the oldest open thread, and get a run token for answering it",
        _json(type_schema(ClaimResult)),
        requestBody={"content": _json(input_schema(ClaimArguments))},
    )
    download = _operation(
        "download_attachment", "Download an attachment", {"*/*": {}}, parameters=[_parameter("id", "path")]
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "Mailward", "version": version("mailward"), "description": "Email for AI agents."},
        "security": [{"bearer": []}],
        "paths": {
            **{f"/api/v1/tools/{tool.name}": {"post": _tool_operation(tool)} for tool in all_tools()},
            "/api/v1/tools": {"get": list_tools},
            "/api/v1/tokens": {"post": issue_token},
            "/api/v1/forget": {"post": forget},
            "/api/v1/claims": {"post": claim_thread},
            "/api/v1/attachments/{id}": {"get": download},
        },
        "components": {
            "schemas": {"Refusal": REFUSAL},
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer", "description": "An API key or a run token."}
            },
        },
    }


@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "email_tools/api_docs.html")
