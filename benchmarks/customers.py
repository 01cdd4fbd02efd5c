"""Measures how long the management API takes to make one more customer: an inbox, an agent and a key."""

import argparse
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.environment import environment
from benchmarks.speed.results import Result, against_limit
from benchmarks.speed.searching import CALLS, STACKS
from benchmarks.table import print_table
from tests.support.calls import FROM, OWNER, unique
from tests.support.product import LiveCalls

LIMIT_MS = 100


def _inbox(name: str) -> dict[str, Any]:
    return {"kind": "routed", "via": "shared", "address": f"{name}@example.com"}


def _agent(name: str) -> dict[str, Any]:
    address = f"{name}@example.com"
    return {"owner_email": OWNER, "integration": "shared", "inboxes": [name], "from_address": address}


def _store_customers(product: Any, count: int, management_key: str) -> None:
    """Apply a config file with the customers. Their keys' variables are then dropped again."""
    names, env = [f"customer{number}" for number in range(count)], dict(product.env)
    product.apply(
        management_keys=[{"name": "benchmark", "key_env": product.secret(management_key)}],
        integrations=[{"name": "shared", "provider": "sandbox", "from_address": FROM}],
        inboxes=[{"name": "shared", "kind": "raw"}, *({"name": name, **_inbox(name)} for name in names)],
        agents=[
            {"name": name, **_agent(name), "keys": [{"name": "app", "key_env": product.secret(unique())}]}
            for name in names
        ],
    )
    product.env = env


def _milliseconds(manager: LiveCalls, name: str) -> float:
    start = time.perf_counter()
    for method, path, body in (
        ("PUT", f"inboxes/{name}", _inbox(name)),
        ("PUT", f"agents/{name}", _agent(name)),
        ("POST", f"agents/{name}/keys", {"name": "app"}),
    ):
        response = manager.api(method, f"/api/v1/manage/{path}", body)
        assert response.status_code == 201, response.text
    return (time.perf_counter() - start) * 1000


def measure(databases: list[str], customers: int) -> Iterator[Result]:
    for database in databases:
        with environment(STACKS[database]) as (product, _):
            manager = LiveCalls(product.url, unique())
            _store_customers(product, customers, manager.key)
            product.web()
            _warm_up, *times = [_milliseconds(manager, f"new{number}") for number in range(CALLS + 1)]
        work = f"{database}: one more customer, with {customers:,} (median of {CALLS})"
        yield against_limit(work, median(times), LIMIT_MS, "ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=list(STACKS), default=list(STACKS))
    parser.add_argument("--customers", type=int, default=10_000)
    options = parser.parse_args()
    results = measure(options.databases, options.customers)
    print_table(
        ["Work", "Mailward", "Compared with", "Target", "Holds"], (result.cells for result in results)
    )
