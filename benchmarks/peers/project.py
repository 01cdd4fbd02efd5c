"""Runs the programs that Mailward is compared with, on a database of their own beside Mailward's."""

import sys
from pathlib import Path
from typing import Any

from tests.support.product import Product


def peer(product: Any) -> Any:
    """Return a migrated peer project. It is driven like a Product, but its command is `django-admin`."""
    project = Product(
        product.folder,
        Path(sys.executable).with_name("django-admin"),
        DATABASE_URL=product.postgres.new_database(),
        DJANGO_SETTINGS_MODULE="benchmarks.peers.settings",
        PYTHONPATH=str(Path(__file__).parents[2]),
    )
    project.run("migrate", check=True)
    return project
