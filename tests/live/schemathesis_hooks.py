"""Loaded by schemathesis, so that its calls do not wait for mail."""

import schemathesis

WAIT_ARGUMENTS = {"/api/v1/tools/wait_for_email": "timeout_seconds", "/api/v1/claims": "wait_seconds"}


@schemathesis.hook
def before_call(context, case, kwargs):
    if name := WAIT_ARGUMENTS.get(case.path):
        body = case.body if isinstance(case.body, dict) else {}
        case.body, case.media_type = {**body, name: 0}, "application/json"
