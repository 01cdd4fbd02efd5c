"""Runs the background part of deletions, and looks for what they may have left."""

import os
import subprocess
from pathlib import Path

from django.apps import apps
from django.db import connection

from email_tools.erasure import delete_inbox, worker
from email_tools.erasure.mail import delete_received
from inboxes.models import Message


def erase_inbox(inbox):
    delete_inbox(inbox, "admin")
    worker.run_due()


def empty_inbox(inbox):
    delete_received(Message.objects.filter(inbox=inbox))


def columns_with(word):
    """Return "app.Model.column" for each column of any table in which a row has this word."""
    found = set()
    for model in apps.get_models(include_auto_created=True):
        for row in model._base_manager.values():
            for column, value in row.items():
                text = bytes(value).decode("latin-1") if isinstance(value, bytes | memoryview) else str(value)
                if word.lower() in text.lower():
                    found.add(f"{model._meta.label}.{column}")
    return found


def files_with(word):
    """Return the names of the files in the data folder, which has SQLite's, that hold this word."""
    if connection.vendor != "sqlite":
        return set()
    files = [path for path in Path(connection.settings_dict["NAME"]).parent.rglob("*") if path.is_file()]
    # In another process, because closing a file here would drop SQLite's locks on it.
    command = ["grep", "--files-with-matches", "--ignore-case", "--fixed-strings", word, *files]
    result = subprocess.run(command, capture_output=True, text=True, env={"LC_ALL": "C", "PATH": os.defpath})
    assert result.returncode in (0, 1), result.stderr
    return {Path(line).name for line in result.stdout.splitlines()}
