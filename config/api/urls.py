"""The management API's routes. config.api.openapi describes each of them."""

import re

from django.urls import URLPattern, re_path

from config.api import activity, addresses, approvals, keys, records, usage
from config.api.base import ManagementViewSet

PREFIX = "api/v1/manage/"
RECORDS: dict[str, type[records.Records]] = {
    "integrations": records.Integrations,
    "inboxes": records.Inboxes,
    "agents": records.Agents,
    "listeners": records.Listeners,
    "schedules": records.Schedules,
}
_LIST = {"get": "list"}
_ONE = {"get": "retrieve", "put": "update", "delete": "destroy"}

# For each path, its viewset and the action of each HTTP method.
ROUTES: dict[str, tuple[type[ManagementViewSet], dict[str, str]]] = {
    **{table: (viewset, _LIST) for table, viewset in RECORDS.items()},
    **{f"{table}/{{name}}": (viewset, _ONE) for table, viewset in RECORDS.items()},
    "agents/{name}/keys": (keys.Keys, {"get": "list", "post": "create"}),
    "agents/{name}/keys/{key_name}": (keys.Keys, {"get": "retrieve", "delete": "destroy"}),
    "inboxes/{name}/test": (records.Inboxes, {"post": "test"}),
    "inboxes/{name}/poll": (records.Inboxes, {"post": "poll"}),
    "inboxes/{name}/connect": (records.Inboxes, {"post": "connect"}),
    "approvals": (approvals.Approvals, _LIST),
    "approvals/{message_id}": (approvals.Approvals, {"get": "retrieve", "post": "decide"}),
    "suppressions": (addresses.Suppressions, _LIST),
    "suppressions/{address}": (addresses.Suppressions, _ONE),
    "activity": (activity.ActivityLog, _LIST),
    "usage": (usage.Usage, _LIST),
    "erasures": (addresses.Erasures, {"post": "create"}),
}


def _pattern(path: str, viewset: type[ManagementViewSet], actions: dict[str, str]) -> URLPattern:
    # An address may hold a slash, and so may a key's name from the config file. Both end their path.
    regex = re.sub(r"\{(address|key_name)\}", r"(?P<\1>.+?)", path)
    regex = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", regex)
    return re_path(rf"^{PREFIX}{regex}/?\Z", viewset.as_view(dict(actions)))


urlpatterns = [_pattern(path, *route) for path, route in ROUTES.items()]
