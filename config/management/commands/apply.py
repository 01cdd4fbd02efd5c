from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from config.declared.file import apply_file
from config.management.base import MailwardCommand


class Command(MailwardCommand):
    help = "Creates or updates what a TOML file declares. All or nothing, and safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        for line in apply_file(file):
            self.stdout.write(line)
