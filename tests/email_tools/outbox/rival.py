"""Forces a race: a rival call runs on another database connection, in the middle of the call under test."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pkgutil import resolve_name
from unittest import mock

from django.db import connection
from django.db.transaction import Atomic

_BLOCKED_BY_ME = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"


def race(call, rival, *, before):
    """Run `call`, stop it at the function `before` (a dotted path), and run `rival`. Return both results.

    `call` goes on once the rival has finished, or has to wait for a lock that `call` holds. So if a lock is
    missing, the rival always gets its write in first.
    """
    caller, started, wants_to_write = threading.current_thread(), [], threading.Event()
    original, enter_atomic = resolve_name(before), Atomic.__enter__

    def notice_transaction(atomic):
        if threading.current_thread() is not caller:
            wants_to_write.set()
        return enter_atomic(atomic)

    def notice_write(execute, sql, *arguments):
        if sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE")):
            wants_to_write.set()
        return execute(sql, *arguments)

    def run_rival():
        try:
            with connection.execute_wrapper(notice_write):
                return rival()
        finally:
            connection.close()

    def rival_is_blocked():
        if connection.vendor == "sqlite":  # There, an open transaction keeps out every other writer.
            return connection.in_atomic_block and wants_to_write.is_set()
        with connection.cursor() as cursor:
            cursor.execute(_BLOCKED_BY_ME)
            return bool(cursor.fetchall())

    def interrupt(*args, **kwargs):
        if threading.current_thread() is caller and not started:
            started.append(pool.submit(run_rival))
            while wait(started, timeout=0.01).not_done and not rival_is_blocked():
                pass
        return original(*args, **kwargs)

    with (
        mock.patch(before, interrupt),
        mock.patch.object(Atomic, "__enter__", notice_transaction),
        ThreadPoolExecutor(1) as pool,
    ):
        result = call()
    assert started, f"The call never reached {before}."
    return result, started[0].result()
