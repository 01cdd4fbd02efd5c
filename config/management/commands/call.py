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


def _find_agent(name: str) -> Agent:
    agent = Agent.objects.filter(name__iexact=name.strip()).first()
    if agent is None:
        names = ", ".join(map(str, Agent.objects.all()))
        raise not_found("agent", f"Use one of: {names or 'none'}.")
    return agent


class Command(MailwardCommand):
    help = "Runs a tool as an agent in the scheduler context, and prints its JSON result."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent")
        parser.add_argument("tool")
        parser.add_argument("arguments", nargs="?", default="{}", metavar="json", help="or - to read stdin")

    def handle(self, *args: Any, agent: str, tool: str, arguments: str, **options: Any) -> None:
        json_text = sys.stdin.buffer.read() if arguments == "-" else arguments
        try:
            caller = Caller(_find_agent(agent), Context.SCHEDULER)
            result = registry.call(caller, tool, lambda: parse_json(json_text))
        except Refusal as refusal:
            self.stdout.write(json.dumps(refusal.body))
            sys.exit(1)
        self.stdout.write(json.dumps(result))
