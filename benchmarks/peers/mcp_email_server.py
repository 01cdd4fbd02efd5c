"""Installs and runs mcp-email-server (BSD 3-Clause), an MCP server that reads a mailbox over IMAP.

It needs another major version of the `mcp` package than our tests do, so it has a virtualenv of its own.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

VERSION = "1.13.3"
ACCOUNT = "support"
_VENV = Path(__file__).parents[2] / ".venv-mcp-email-server"

# Sends one JSON-RPC message, and returns the reply, or None for a notification.
Exchange = Callable[[dict[str, Any]], Any]


def _install() -> Path:
    if not (_VENV / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", _VENV], check=True)
    install = ["install", "--quiet", "--disable-pip-version-check", f"mcp-email-server=={VERSION}"]
    subprocess.run([_VENV / "bin/pip", *install], check=True)
    return _VENV / "bin/mcp-email-server"


@contextmanager
def running(dovecot: Any, user: str) -> Iterator[Exchange]:
    """Run it on this mailbox with its default settings, and talk to it over stdio, as a desktop app does."""
    command = _install()
    with tempfile.TemporaryDirectory() as home:
        env = {
            "HOME": home,
            "SSL_CERT_FILE": dovecot.ca_file,
            "MCP_EMAIL_SERVER_ACCOUNT_NAME": ACCOUNT,
            "MCP_EMAIL_SERVER_EMAIL_ADDRESS": user,
            "MCP_EMAIL_SERVER_PASSWORD": dovecot.password,
            "MCP_EMAIL_SERVER_IMAP_HOST": dovecot.host,
            "MCP_EMAIL_SERVER_IMAP_PORT": str(dovecot.port),
        }
        log = Path(home, "output.log")
        with log.open("wb") as errors:
            process = subprocess.Popen(
                [command, "stdio"], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
            )

        def exchange(message: dict[str, Any]) -> Any:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()
            if "id" not in message:
                return None
            line = process.stdout.readline()
            assert line, log.read_text()[-3000:]
            return json.loads(line)

        with process:
            try:
                yield exchange
            finally:
                process.kill()
