"""Migrated, empty databases that the live tests copy, since `mailward migrate` takes seconds.

Each is made once for a test run, and shared between its parallel processes.
"""

import atexit
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.services import Postgres


def shared_folder():
    """A temporary folder. The first process to ask makes it, and its children inherit it."""
    if "TEST_SHARED_FOLDER" not in os.environ:
        folder = os.environ["TEST_SHARED_FOLDER"] = tempfile.mkdtemp(prefix="mailward-migrated-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(os.environ["TEST_SHARED_FOLDER"])


def made_once(name, make):
    """Return a path in the shared folder. Only the first caller runs `make(path)`; the others wait."""
    path, done = shared_folder() / name, shared_folder() / f"{name}.done"
    with (shared_folder() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(path, ignore_errors=True)
            make(path)
            done.touch()
    return path


def sqlite_file():
    return made_once("sqlite", lambda folder: _migrate(MAILWARD_DATA_DIR=str(folder))) / "mailward.sqlite3"


def postgres_folder():
    """The data folder of a stopped PostgreSQL server whose `postgres` database is migrated."""

    def make(folder):
        with Postgres() as server:
            keys = {"SECRET_KEY": "s" * 50, "MAILWARD_VAULT_KEYS": "v" * 32}
            _migrate(DATABASE_URL=server.url(), MAILWARD_DATA_DIR=f"{server.folder}/unused", **keys)
            server.stop()
            shutil.copytree(f"{server.folder}/data", folder)

    return made_once("postgres", make)


def _migrate(**settings):
    command = [Path(sys.executable).with_name("mailward"), "migrate", "--verbosity=0", "--skip-checks"]
    subprocess.run(command, env={"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **settings}, check=True)
