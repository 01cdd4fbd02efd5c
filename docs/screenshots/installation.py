"""Serves the admin from this process, on a new database."""

from collections.abc import Iterator
from contextlib import contextmanager

from celery import current_app
from django.core.management import call_command
from django.test.testcases import LiveServerThread


@contextmanager
def running() -> Iterator[str]:
    """Yield the URL of an empty installation. It has no workers: `sample_data` does their work itself."""
    current_app.conf.update(broker_transport="memory", broker_transport_options={})
    call_command("migrate", verbosity=0)
    server = LiveServerThread("127.0.0.1", static_handler=lambda application: application)  # type: ignore[arg-type]
    server.daemon = True
    server.start()
    server.is_ready.wait()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.terminate()
