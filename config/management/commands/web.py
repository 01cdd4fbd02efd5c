"""`mailward web`: runs the web server of config.server."""

import socket
from argparse import SUPPRESS, ArgumentParser
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from config.management.base import MailwardCommand, add_address_arguments, address
from config.server import worker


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
        return _load_application()


def _load_application() -> Any:
    get_resolver().reverse_dict  # noqa: B018  Imports every view now, not in the first request.
    return get_wsgi_application()


class Command(MailwardCommand):
    help = "Serves the API, MCP, hooks and admin."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)
        # `mailward up` gives this. It restarts a process that dies, so one needs no gunicorn above it.
        parser.add_argument("--supervised", action="store_true", help=SUPPRESS)

    def handle(self, *args: Any, host: str, port: int, supervised: bool, **options: Any) -> None:
        if supervised and settings.WEB_CONCURRENCY == 1:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family, backlog=2048)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            worker.run_alone(_load_application(), listener)
            return
        Server(
            {
                "bind": address(host, port),
                "workers": settings.WEB_CONCURRENCY,
                "worker_class": "config.server.worker.WebWorker",
                "timeout": worker.HUNG_SECONDS,
                "graceful_timeout": worker.STOP_SECONDS,
                "logconfig_dict": settings.LOGGING,
                "control_socket_disable": True,
            }
        ).run()
