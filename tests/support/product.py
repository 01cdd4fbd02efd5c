"""Runs Mailward's real processes, and drives them as a user does: commands, config file and HTTP."""

import os
import secrets
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import requests
import tomli_w

from tests.support import migrated
from tests.support.calls import FROM, OWNER, Calls, unique
from tests.support.needs import program
from tests.support.services import Postgres, Redis
from tests.support.waiting import free_port, until

ADMIN_PASSWORD = "a password for tests"
STACKS = ["embedded", "production"]
# For tests that run workers: however slow the machine is, no call times out and no lease expires.
LONG_TIMEOUTS = {"MAILWARD_PROVIDER_TIMEOUT": "600", "MAILWARD_LEASE_SECONDS": "1200"}


class Product:
    """One installation in a folder of its own. Leaving the `with` block ends all that it started."""

    def __init__(self, folder, command=None, **settings):
        self.folder, self.ps = Path(folder), program("ps", "procps")
        self.command = str(command or Path(sys.executable).with_name("mailward"))
        self.log = self.folder / "output.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "MAILWARD_DATA_DIR": str(self.folder / "data"),
            "MAILWARD_ADMIN_PASSWORD": ADMIN_PASSWORD,
            "MAILWARD_PROVIDER_TIMEOUT": "3",
            "MAILWARD_LEASE_SECONDS": "8",
            **settings,
        }
        self.processes = []
        self.migrated = False
        self._declared = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            self.kill(process)

    def start(self, *arguments):
        """Start any `mailward` command in the background, such as `worker --only send`."""
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [self.command, *arguments], cwd=self.folder, env=self.env,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
            )  # fmt: skip
        self.processes.append(process)
        return process

    def up(self, first_start=False):
        config = [] if first_start else ["--config", self._write_declared("up.toml")]
        return self._serving(self.start("up", "--port", str(self.port), *config))

    def web(self):
        """Only the web process, on a migrated database."""
        if not self.migrated:
            self.run("migrate", check=True)
        return self._serving(self.start("web", "--port", str(self.port)))

    def _serving(self, process):
        def answers():
            assert process.poll() is None, self.log.read_text()[-3000:]
            with suppress(requests.RequestException):
                return requests.get(f"{self.url}/healthz", timeout=5).ok

        until(answers, "/healthz", 120)
        return process

    def family(self, process):
        """The ids of a process that we started, and of everything under it."""
        table = subprocess.check_output([self.ps, "-eo", "pid=,ppid="], text=True)
        parents = dict(map(int, line.split()) for line in table.splitlines())
        ids = [process.pid] if process.poll() is None else []
        for parent in ids:
            ids += [pid for pid, its_parent in parents.items() if its_parent == parent]
        return ids

    def kill(self, process):
        for pid in self.family(process):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()

    def run(self, *arguments, check=False, **options):
        done = subprocess.run(
            [self.command, *map(str, arguments)],
            cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=600, **options,
        )  # fmt: skip
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def secret(self, value):
        """Put a value in the environment, and return the variable's name."""
        name = f"SECRET_{len(self.env)}"
        self.env[name] = value
        return name

    def sql(self, statement):
        """Run a statement in the installation's database, and return its rows."""
        if url := self.env.get("DATABASE_URL"):
            database = psycopg.connect(url, autocommit=True)
        else:
            file = Path(self.env["MAILWARD_DATA_DIR"], "mailward.sqlite3")
            database = sqlite3.connect(file, timeout=60, isolation_level=None)
        with closing(database):
            cursor = database.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def declare(self, **tables):
        """Keep config entries for the next `apply` or `up`. That saves a process, which takes a second."""
        for name, entries in tables.items():
            self._declared.setdefault(name, []).extend(entries)

    def _write_declared(self, filename):
        (self.folder / filename).write_text(tomli_w.dumps(self._declared))
        self._declared = {}
        return filename

    def apply(self, **tables):
        self.declare(**tables)
        self.run("apply", self._write_declared("config.toml"), check=True)

    def agent(self, *arguments, **settings):
        """Like `declare_agent`, but the agent is created now."""
        agent = self.declare_agent(*arguments, **settings)
        self.apply()
        return agent

    def declare_agent(self, provider=None, integration=None, inbox=None, key=None, **agent):
        """An agent with an integration and an inbox of its name. Without a provider, the sandbox."""
        name, api_key, inbound, events = unique("agent"), unique("key"), unique("in"), unique("events")
        account = {"provider": "sandbox"}
        if provider:
            account = {"provider": "postmark", "api_url": provider.url, "api_key_env": self.secret(unique())}
        self.declare(
            integrations=[{
                "name": name, "from_address": FROM, "events_token_env": self.secret(events),
                **account, **(integration or {}),
            }],
            inboxes=[{"name": name, "kind": "raw", "token_env": self.secret(inbound), **(inbox or {})}],
            agents=[{
                "name": name, "owner_email": OWNER, "integration": name, "inboxes": [name],
                "keys": [{"name": name, "key_env": self.secret(api_key), **(key or {})}], **agent,
            }],
        )  # fmt: skip
        return LiveCalls(self.url, api_key, name, inbound, events)


class LiveCalls(Calls):
    def request(self, method, path, data=None, headers=None):
        return requests.request(method, self.url + path, data=data, headers=headers, timeout=120)

    def wait_for(self, message_id, status, seconds=60):
        until(lambda: self.status(message_id) == status, f"the status {status}", seconds)


def production_settings(database_url, redis_url):
    return {
        "DATABASE_URL": database_url,
        "REDIS_URL": redis_url,
        "SECRET_KEY": secrets.token_urlsafe(50),
        "MAILWARD_VAULT_KEYS": secrets.token_urlsafe(32),
    }


@contextmanager
def installation(folder, stack="embedded", durable=False, command=None, **settings):
    """A Product that is not yet started. On the production stack it has `.postgres` and `.redis`.

    Its database is migrated, unless `command` names another build of Mailward, which starts from nothing.
    """
    if stack == "embedded":
        with Product(folder, command, **settings) as product:
            if not command:
                data = Path(product.env["MAILWARD_DATA_DIR"])
                data.mkdir(mode=0o700)
                shutil.copy(migrated.sqlite_file(), data)
                product.migrated = True
            yield product
        return
    with (
        Postgres(durable, copy_of=None if command else migrated.postgres_folder()) as postgres,
        Redis() as redis,
        Product(folder, command, **{**production_settings(postgres.url(), redis.url), **settings}) as product,
    ):
        product.postgres, product.redis, product.migrated = postgres, redis, not command
        yield product
