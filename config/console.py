"""The `mailward` command."""

import gc
import logging
import os
import sys
import tempfile
from argparse import ArgumentParser
from importlib import import_module
from importlib.metadata import version
from io import TextIOWrapper

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from config.management.base import add_address_arguments, address


def main() -> None:
    """Run a subcommand. This is the entry point of the `mailward` script and of manage.py."""
    _use_utf8()
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    arguments = sys.argv[1:] or ["help"]
    if arguments[0] in ("version", "--version"):
        print(version("mailward"))
    elif arguments[0] == "help" or {"-h", "--help"} & set(arguments):
        # Asking for help leaves no data folder behind.
        with tempfile.TemporaryDirectory() as folder:
            os.environ["MAILWARD_DATA_DIR"] = folder
            _run(arguments)
    elif arguments[0] == "collectstatic":
        # Heroku and similar platforms run this while they build, when the settings may not be there yet.
        print("There is nothing to collect: Mailward serves static files from its installed packages.")
    else:
        _run(arguments)


def _use_utf8() -> None:
    """In an ASCII locale, read arguments and variables as UTF-8. In any locale, never fail to print."""
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.argv])
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _run(arguments: list[str]) -> None:
    os.environ["MAILWARD_COMMAND"] = arguments[0]
    logging.captureWarnings(True)
    # The public URL defaults to the listening address, and the settings need it before the command runs.
    if arguments[0] == "web":
        add_address_arguments(parser := ArgumentParser("mailward web", add_help=False))
        given = parser.parse_known_args(arguments)[0]
        os.environ.setdefault("MAILWARD_LISTENING_URL", f"http://{address(given.host, given.port)}")
    # Start-up creates many objects that live as long as the process. Searching them for garbage, now or
    # later, only costs time.
    gc.disable()
    try:
        import_module("config.settings")
        django.setup()
        import_module("config.ops.startup").check(arguments[0])
    except ImproperlyConfigured as error:
        sys.exit(f"Mailward cannot start: {error}")
    gc.freeze()
    gc.enable()
    execute_from_command_line(["mailward", *arguments])
