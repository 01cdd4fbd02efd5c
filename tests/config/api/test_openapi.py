"""The OpenAPI document against the routes, their answers and the JavaScript client's types."""

import re
from pathlib import Path

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from hypothesis import Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from config.api import openapi
from config.api.urls import PREFIX, RECORDS, ROUTES
from tests.config.api.test_records import VALID
from tests.support.calls import ADA, mail

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
EXAMPLES_PER_OPERATION = 6


def management_document():
    document = openapi.document()
    paths = {path: methods for path, methods in document["paths"].items() if path.startswith(f"/{PREFIX}")}
    return document | {"paths": paths}


def test_it_has_every_route_and_is_served_with_the_tools(client):
    described = {path: set(methods) for path, methods in management_document()["paths"].items()}
    assert described == {f"/{PREFIX}{path}": set(actions) for path, (_, actions) in ROUTES.items()}
    paths = client.get("/api/schema").json()["paths"]
    assert {*described, "/api/v1/tools/send_email"} <= set(paths)
    ids = [operation["operationId"] for methods in paths.values() for operation in methods.values()]
    assert len(ids) == len(set(ids))


def test_the_javascript_types_name_every_field():
    types = (Path(__file__).parents[3] / "clients/javascript/src/management.d.ts").read_text()

    def field_names(node):
        if isinstance(node, dict):
            yield from node.get("properties", ())
            for inner in node.values():
                yield from field_names(inner)

    names = set(field_names(management_document()["paths"])) - {"decision"}
    assert "guard_idle_hours" in names
    assert [name for name in names if not re.search(rf"\b{name}\??: ", types)] == []


@pytest.mark.every_database
@pytest.mark.slow
def test_schemathesis_finds_no_500_and_no_answer_outside_the_schema(manager, new_agent):
    """Half of the requests name a row that exists, since random names would only ever get a 404."""
    for table, fields in VALID.items():
        manager.at("PUT", f"{table}/one", 201, **fields)
    # Mailward must connect to none of the hosts in these rows, or to any that schemathesis makes up.
    # So no worker runs here, and the inbox whose connection is tested is not a mailbox.
    manager.at("PUT", "inboxes/one", kind="raw")
    manager.at("POST", "agents/one/keys", 201, name="one")
    manager.at("PUT", f"suppressions/{ADA}", 201)
    agent = new_agent(approval="human")
    agent.receive(mail())
    waiting = agent.send(attachments=[{"filename": "a.txt", "content": "aGk="}])["message_id"]
    existing = {"name": "one", "key_name": "one", "address": ADA, "message_id": waiting}

    schema = schemathesis.openapi.from_dict(management_document())
    app, headers, succeeded = get_wsgi_application(), {"Authorization": f"Bearer {manager.key}"}, set()

    def fuzz(operation):
        @settings(max_examples=EXAMPLES_PER_OPERATION, phases=[Phase.generate])
        @given(
            operation.as_strategy()
            | operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)
        )
        def call(case):
            for parameters in (case.path_parameters, existing):
                case.path_parameters = {name: parameters[name] for name in case.path_parameters}
                response = case.call(app=app, headers=headers, base_url="http://localhost")
                case.validate_response(response, checks=CHECKS)
                if response.status_code < 300:
                    succeeded.add(operation.label)

        call()

    # What only reads or tests comes first, and what deletes last, so that each finds the rows as made above.
    operations = [result.ok() for result in schema.get_all_operations()]
    order = ["get", "post", "put", "delete"]
    for operation in sorted(operations, key=lambda one: (order.index(one.method.lower()), -len(one.path))):
        fuzz(operation)
    assert {f"PUT /{PREFIX}{table}/{{name}}" for table in RECORDS} <= succeeded
    assert {one.label for one in operations if one.method.lower() == "get"} <= succeeded
