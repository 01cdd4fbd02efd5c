"""`mailward web`: runs the web server of config.server under gunicorn."""

from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from config.management.base import MailwardCommand, add_address_arguments, address


class Server(BaseApplication):
    """Runs gunicorn with options from a dict, and not from its command line."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Any:
        get_resolver().reverse_dict  # noqa: B018  Imports every view now, not in the first request.
        return get_wsgi_application()


class Command(MailwardCommand):
    help = "Serves the API, MCP, hooks and admin."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        Server(
            {
                "bind": address(host, port),
                "workers": settings.WEB_CONCURRENCY,
                "worker_class": "config.server.worker.WebWorker",
                "timeout": 120,
                "graceful_timeout": 35,
                "logconfig_dict": settings.LOGGING,
                "control_socket_disable": True,
            }
        ).run()
