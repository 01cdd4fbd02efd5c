"""`mailward apply`: creates or updates the objects in a config file."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from config.management.base import MailwardCommand
from config.provisioning.file import apply_file


class Command(MailwardCommand):
    help = "Creates or updates what a TOML file declares. All or nothing, and safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        lines = apply_file(file)
        if not lines:
            self.stdout.write(
                f"{file} is empty: it declares nothing, so nothing was changed. "
                "An entry begins with a line such as [[agents]]."
            )
        for line in lines:
            self.stdout.write(line)
