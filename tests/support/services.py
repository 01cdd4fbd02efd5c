"""Private PostgreSQL and Redis servers on loopback, which a test may stop and start."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress

import psycopg

from tests.support.needs import program
from tests.support.waiting import free_port, until


class Postgres:
    def __init__(self, durable=False, copy_of=None):
        """`copy_of` is the data folder of a stopped server. Without it, the server starts empty."""
        self._copy_of = copy_of
        self._initdb, self._pg_ctl = program("initdb", "postgresql"), program("pg_ctl", "postgresql")
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._options = "" if durable else "-c fsync=off -c full_page_writes=off"
        self.port = free_port()

    def __enter__(self):
        self.folder = tempfile.mkdtemp(prefix="mailward-postgres-")
        if self._copy_of:
            shutil.copytree(self._copy_of, f"{self.folder}/data")
        if self._user:
            subprocess.run(["chown", "-R", self._user, self.folder], check=True)
        if not self._copy_of:
            self._run(self._initdb, "-U", "mailward", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        if os.path.exists(f"{self.folder}/data/postmaster.pid"):
            with suppress(subprocess.CalledProcessError):
                self.stop("immediate")
        shutil.rmtree(self.folder, ignore_errors=True)

    def _run(self, command, *arguments):
        line = [command, "-D", f"{self.folder}/data", *arguments]
        subprocess.run(line, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} {self._options}"
        self._run(self._pg_ctl, "-w", "-l", f"{self.folder}/log", "-o", options, "start")

    def stop(self, mode="fast"):
        self._run(self._pg_ctl, "-w", "-m", mode, "stop")

    def url(self, database="postgres"):
        return f"postgres://mailward@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"db_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis:
    def __init__(self):
        self._server = program("redis-server", "redis-server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        line = [self._server, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(line, cwd=tempfile.gettempdir(), stdout=subprocess.DEVNULL)
        until(self._listening, "Redis")

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self._process.kill()
        self._process.wait()
