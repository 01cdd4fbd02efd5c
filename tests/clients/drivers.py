"""One interface to the three clients, so that one suite holds them to the same behaviour."""

import asyncio
import json
import os
import subprocess
import threading
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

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


def _next_call(calls, handled, claim, stop):
    call = calls[len(handled)]
    handled.append(claim)
    if len(handled) == len(calls):
        stop.set()
    if call is None:
        raise RuntimeError("The handler failed.")
    return call[0], {"id": claim["message_id"], **call[1]}


class Sync:
    def connect(self, url, key, **options):
        return library().Mailward(url, key, **options)

    def shown(self, url, key):
        client = self.connect(url, key)
        return f"{client!r} {vars(client)} {client.tools.send_email!r}"

    def verify(self, secret, headers, body):
        return library().verify_webhook(secret, headers, body.encode())

    def work(self, url, key, calls, **options):
        """Run the claim loop, and return the claims that it handled.

        For each claim, the handler makes the next of `calls`, a tool and its arguments, or fails on None. It
        stops the loop before its last call.
        """
        stop, handled = threading.Event(), []

        def handler(run, claim):
            tool, arguments = _next_call(calls, handled, claim, stop)
            run.call(tool, arguments)

        library().Mailward(url, key, retries=0).handle_claims(handler, stop=stop, **options)
        return handled

    def skip_pauses(self, monkeypatch):
        """Make the claim loop stop its clock and skip its pauses. Return a function that lists them."""
        pauses, wait, this_thread = [], threading.Event.wait, threading.current_thread()

        def skipping(event, timeout=None):
            if timeout is None or threading.current_thread() is not this_thread:
                return wait(event, timeout)
            return pauses.append(timeout)

        monkeypatch.setattr(threading.Event, "wait", skipping)
        monkeypatch.setattr(library().claims, "monotonic", lambda: 0)
        return lambda: pauses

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

    def work(self, url, key, calls, **options):
        stop, handled = asyncio.Event(), []

        async def handler(run, claim):
            tool, arguments = _next_call(calls, handled, claim, stop)
            await run.call(tool, arguments)

        asyncio.run(library().AsyncMailward(url, key, retries=0).handle_claims(handler, stop=stop, **options))
        return handled

    def skip_pauses(self, monkeypatch):
        pauses = []

        async def skipping(waiting, timeout):
            waiting.close()
            pauses.append(timeout)
            raise TimeoutError

        monkeypatch.setattr(library().claims, "asyncio", SimpleNamespace(wait_for=skipping))
        monkeypatch.setattr(library().claims, "monotonic", lambda: 0)
        return lambda: pauses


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
            case "ClaimRefused":
                raise library().ClaimRefused(answer["refusal"])
            case "ManagementRefused":
                raise library().ManagementRefused(answer["refusal"])
            case "InvalidWebhook":
                raise library().InvalidWebhook(answer["shown"])
            case "TypeError":
                raise ValueError(answer["shown"])
        raise AssertionError(answer)

    def connect(self, url, key, command="connect", **options):
        number = self.ask(command, url, key, options)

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

    def work(self, url, key, calls, **options):
        return self.ask("work", url, key, calls, options)

    def skip_pauses(self, monkeypatch):
        self.ask("hurry")
        return lambda: self.ask("pauses")
