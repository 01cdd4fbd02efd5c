"""`mailward call`, which runs a tool from a shell or a cron job, without an API key."""

import json
import sys
from argparse import ArgumentParser
from typing import Any

from config.management.base import MailwardCommand
from email_tools.tools import registry
from integrations.auth.credentials import Caller
from integrations.lib.errors import Refusal, not_found
from integrations.lib.http import parse_json
from integrations.models import Agent, Context


class Command(MailwardCommand):
    help = "Runs a tool as an agent in the scheduler context, and prints its JSON result."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent")
        parser.add_argument("tool")
        parser.add_argument("arguments", nargs="?", default="{}", metavar="json", help="or - to read stdin")

    def handle(self, *args: Any, agent: str, tool: str, arguments: str, **options: Any) -> None:
        given = sys.stdin.buffer.read() if arguments == "-" else arguments
        try:
            found = Agent.objects.filter(name__iexact=agent.strip()).first()
            if found is None:
                raise not_found("agent", f"Use one of: {', '.join(map(str, Agent.objects.all())) or 'none'}.")
            result = registry.call(Caller(found, Context.SCHEDULER), tool, lambda: parse_json(given))
        except Refusal as refusal:
            self.stdout.write(json.dumps(refusal.body))
            sys.exit(1)
        self.stdout.write(json.dumps(result))
