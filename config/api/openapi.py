"""Adds the management API to the OpenAPI document of the tools, and serves the whole."""

import re
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from config.api import activity, addresses, approvals, fields, records, urls, usage
from config.api.paging import PageArguments
from config.provisioning.tables import KEYS, Table
from email_tools.api import openapi
from email_tools.tools.arguments.base import Arguments
from email_tools.tools.schemas import Schema, input_schema, type_schema
from integrations.lib.errors import STATUS

_ERROR_CODES = [
    *("invalid_arguments", "unauthenticated", "read_only", "not_found", "method_not_allowed"),
    *("in_use", "conflict", "too_large", "internal_error", "unavailable"),
]
_DONE = {200: "Done.", 201: "Created.", 202: "Accepted. A worker does the rest.", 204: "Done."}


@dataclass(frozen=True)
class Operation:
    id: str
    summary: str
    # The schema of each successful answer, by its HTTP status. None stands for no body.
    answers: dict[int, Schema | None] = field(default_factory=lambda: {204: None})
    body: Schema | None = None
    query: type[Arguments] | None = None


def _list(id: str, summary: str, item: Schema, query: type[Arguments] = PageArguments) -> Operation:
    properties = {"items": {"type": "array", "items": item}, "next_cursor": {"type": ["string", "null"]}}
    answer = {"type": "object", "properties": properties, "required": list(properties)}
    return Operation(f"list_{id}", summary, {200: answer}, query=query)


def _with(schema: Schema, **properties: Schema) -> Schema:
    return {**schema, "properties": schema["properties"] | properties}


def _record_operations(plural: str, table: Table) -> dict[str, dict[str, Operation]]:
    one, row = table.model._meta.model_name, fields.answer_schema(table)
    saved = _with(row, warnings={"type": "array", "items": {"type": "string"}})
    put = f"Create or update the {one}. Keys that are left out keep their values"
    return {
        plural: {"get": _list(plural, f"List the {plural}", row)},
        f"{plural}/{{name}}": {
            "get": Operation(f"get_{one}", f"Read the {one}", {200: row}),
            "put": Operation(f"put_{one}", put, {200: saved, 201: saved}, fields.request_schema(table)),
            "delete": Operation(f"delete_{one}", f"Delete the {one}"),
        },
    }


def _key_operations() -> dict[str, dict[str, Operation]]:
    key, body = fields.answer_schema(KEYS), {**fields.request_schema(KEYS), "required": ["name"]}
    made = _with(key, key={"type": "string", "description": "The generated key. It is shown only now."})
    return {
        "agents/{name}/keys": {
            "get": _list("keys", "List the agent's API keys", key),
            "post": Operation("create_key", "Make an API key for the agent", {201: made}, body),
        },
        "agents/{name}/keys/{key_name}": {
            "get": Operation("get_key", "Read the API key's settings", {200: key}),
            "delete": Operation("revoke_key", "Revoke the API key, and every token that it issued"),
        },
    }


def _post(id: str, summary: str, answer: Any, body: type[Arguments] | None, status: int = 200) -> Operation:
    return Operation(id, summary, {status: type_schema(answer)}, input_schema(body) if body else None)


def _operations() -> dict[str, dict[str, Operation]]:
    mail, suppression = type_schema(approvals.WaitingMail), type_schema(addresses.SuppressedAddress)
    connect = "Make a link with which someone signs in to the mailbox"
    erase = "Remove all mail from or to one person"
    operations: dict[str, dict[str, Operation]] = {}
    for plural, viewset in urls.RECORDS.items():
        operations |= _record_operations(plural, viewset.table)
    return {
        **operations,
        **_key_operations(),
        "inboxes/{name}/test": {
            "post": _post("test_inbox", "Try the mailbox's login", records.ConnectionTest, None)
        },
        "inboxes/{name}/poll": {"post": _post("poll_inbox", "Poll the mailbox now", records.Accepted, None)},
        "inboxes/{name}/connect": {
            "post": _post("connect_inbox", connect, records.ConnectLink, records.ConnectArguments)
        },
        "approvals": {
            "get": _list(
                "approvals", "List the mail that waits for approval", mail, approvals.ApprovalFilters
            )
        },
        "approvals/{message_id}": {
            "get": Operation("get_approval", "Read a waiting mail, with its files", {200: mail}),
            "post": _post("decide", "Approve or reject it", approvals.Decided, approvals.DecisionArguments),
        },
        "suppressions": {"get": _list("suppressions", "List the suppressed addresses", suppression)},
        "suppressions/{address}": {
            "get": Operation("get_suppression", "Read the suppression", {200: suppression}),
            "put": Operation(
                "put_suppression",
                "Stop all mail to the address",
                {200: suppression, 201: suppression},
                input_schema(addresses.SuppressionArguments),
            ),
            "delete": Operation("delete_suppression", "Allow mail to the address again"),
        },
        "activity": {
            "get": _list("activity", "Read the log", type_schema(activity.LogEntry), activity.ActivityFilters)
        },
        "usage": {
            "get": _list(
                "usage", "Count each agent's mail", type_schema(usage.AgentUsage), activity.PeriodArguments
            )
        },
        "erasures": {"post": _post("erase", erase, records.Accepted, addresses.ErasureArguments, 202)},
    }


def _content(schema: Schema | None) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}} if schema else {}


def _describe(path: str, operation: Operation) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", path)
    ]
    if operation.query:
        properties = input_schema(operation.query)["properties"]
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in properties.items()]
    responses = {
        str(status): {"description": _DONE[status], **_content(schema)}
        for status, schema in operation.answers.items()
    }
    for status in sorted({STATUS[code] for code in _ERROR_CODES}):
        codes = ", ".join(code for code in _ERROR_CODES if STATUS[code] == status)
        responses[str(status)] = {"description": codes, **_content({"$ref": "#/components/schemas/Refusal"})}
    described = {
        "operationId": operation.id,
        "summary": operation.summary,
        "tags": ["Management"],
        "security": [{"management": []}],
        "parameters": parameters,
        "responses": responses,
    }
    if operation.body:
        described["requestBody"] = {
            "required": bool(operation.body.get("required")),
            **_content(operation.body),
        }
    return described


def document() -> dict[str, Any]:
    whole = openapi.document()
    for path, operations in _operations().items():
        described = {method: _describe(path, operation) for method, operation in operations.items()}
        whole["paths"][f"/{urls.PREFIX}{path}"] = described
    scheme = {"type": "http", "scheme": "bearer", "description": "A management key."}
    whole["components"]["securitySchemes"]["management"] = scheme
    return whole


@require_safe
def schema(request: HttpRequest) -> JsonResponse:
    return JsonResponse(document())
