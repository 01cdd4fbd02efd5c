"""One interface to the three clients, so that one suite holds them to the same behaviour."""

import asyncio
import json
import os
import subprocess
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYTHON_CLIENT = ROOT / "clients" / "python"


def library():
    """Imported late, as conftest.py first puts it on the path."""
    return import_module("mailward_client")


class Remote:
    """Turns `client.tools.send_email(x)` into `run(["tools", "send_email"], x)`."""

    def __init__(self, run, path=()):
        self._run, self._path = run, path

    def __getattr__(self, name):
        return Remote(self._run, (*self._path, name))

    def __call__(self, *arguments, **keywords):
        return self._run(self._path, *arguments, **keywords)


class Sync:
    def connect(self, url, key, **options):
        return library().Mailward(url, key, **options)

    def shown(self, url, key):
        client = self.connect(url, key)
        return f"{client!r} {vars(client)} {client.tools.send_email!r}"

    def verify(self, secret, headers, body):
        return library().verify_webhook(secret, headers, body.encode())

    def let_pass(self, seconds, monkeypatch):
        now = library().idempotency.monotonic
        monkeypatch.setattr(library().idempotency, "monotonic", lambda: now() + seconds)


class Async(Sync):
    def connect(self, url, key, **options):
        client = library().AsyncMailward(url, key, **options)

        def run(path, *arguments, **keywords):
            target = client
            for name in path:
                target = getattr(target, name)
            return asyncio.run(target(*arguments, **keywords))

        return Remote(run)

    def shown(self, url, key):
        client = library().AsyncMailward(url, key)
        return f"{client!r} {vars(client)} {client.tools.send_email!r}"

    def verify(self, secret, headers, body):
        return library().verify_webhook(secret, headers, body)


class Node:
    """The JavaScript client in a process of its own. What it throws is raised as its Python twin."""

    def __init__(self, node):
        self.process = subprocess.Popen(
            [node, Path(__file__).with_name("driver.mjs")], env={"PATH": os.environ["PATH"]},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8",
        )  # fmt: skip

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def ask(self, command, *arguments):
        print(json.dumps([command, *arguments]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        match answer.get("threw"):
            case None:
                return bytes(answer["bytes"]) if "bytes" in answer else answer.get("value")
            case "Unreachable":
                raise library().Unreachable(answer["shown"], answer["maybeDone"])
            case "InvalidWebhook":
                raise library().InvalidWebhook(answer["shown"])
            case "TypeError":
                raise ValueError(answer["shown"])
        raise AssertionError(answer)

    def connect(self, url, key, **options):
        number = self.ask("connect", url, key, options)

        def run(path, *arguments, **keywords):
            first, *rest = path[0].split("_")
            path = [first + "".join(map(str.title, rest)), *path[1:]]
            return self.ask("run", number, path, [*arguments, *([keywords] if keywords else [])])

        return Remote(run)

    def shown(self, url, key):
        return self.ask("shown", url, key)

    def verify(self, secret, headers, body):
        return self.ask("verify", secret, headers, body)

    def let_pass(self, seconds, monkeypatch):
        self.ask("letPass", seconds)
