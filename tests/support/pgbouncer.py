"""A private PgBouncer in transaction mode, in front of a test's PostgreSQL."""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import program
from tests.support.waiting import free_port, until


@contextmanager
def pgbouncer(postgres):
    """Yield its DATABASE_URL. Server connections take turns, so no session state survives by luck."""
    command, port, folder = program("pgbouncer", "pgbouncer"), free_port(), Path(postgres.folder)
    (folder / "users.txt").write_text('"mailward" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={postgres.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = trust\nauth_file = users.txt\n"
        "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
    )

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with subprocess.Popen([command, "-q", "pgbouncer.ini"], cwd=folder, user=user) as process:
        try:
            until(listening, "PgBouncer")
            yield f"postgres://mailward@127.0.0.1:{port}/postgres"
        finally:
            process.kill()
