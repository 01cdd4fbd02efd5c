"""Migrated, empty databases that the tests copy, since `mailward migrate` takes seconds.

Each is shared between a test run's parallel processes. The SQLite file is also kept for later runs, until a
migration or a library changes.
"""

import atexit
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.services import Postgres

ROOT = Path(__file__).parents[2]


def shared_folder():
    """A temporary folder. The first process to ask makes it, and its children inherit it."""
    if "TEST_SHARED_FOLDER" not in os.environ:
        folder = os.environ["TEST_SHARED_FOLDER"] = tempfile.mkdtemp(prefix="mailward-migrated-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(os.environ["TEST_SHARED_FOLDER"])


def made_once(name, make, folder=None):
    """Return a path in the shared folder. Only the first caller runs `make(path)`; the others wait."""
    folder = folder or shared_folder()
    path, done = folder / name, folder / f"{name}.done"
    with (folder / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(path, ignore_errors=True)
            make(path)
            done.touch()
    return path


def sqlite_file():
    sources = [*sorted(ROOT.glob("*/migrations/*.py")), ROOT / "constraints.txt"]
    name = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    cache = ROOT / ".pytest_cache" / "migrated"
    cache.mkdir(parents=True, exist_ok=True)
    return made_once(name, lambda folder: _migrate(MAILWARD_DATA_DIR=str(folder)), cache) / "mailward.sqlite3"


def postgres_folder():
    """The data folder of a stopped PostgreSQL server whose `postgres` database is migrated."""

    def make(folder):
        with Postgres() as server:
            keys = {"SECRET_KEY": "s" * 50, "MAILWARD_VAULT_KEYS": "v" * 32}
            _migrate(DATABASE_URL=server.url(), MAILWARD_DATA_DIR=f"{server.folder}/unused", **keys)
            server.stop()
            shutil.copytree(f"{server.folder}/data", folder)

    return made_once("postgres", make)


def start_postgres():
    """Start a migrated PostgreSQL server that lasts as long as this process, and return its URL."""
    server = Postgres(copy_of=postgres_folder()).__enter__()
    atexit.register(server.__exit__)
    return server.url()


def _migrate(**settings):
    command = [Path(sys.executable).with_name("mailward"), "migrate", "--verbosity=0", "--skip-checks"]
    subprocess.run(command, env={"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **settings}, check=True)
