"""Runs several `mailward` commands as one, and restarts any that dies.

It runs as a script of its own, with the standard library alone, so that it holds little memory.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from typing import NoReturn

_PR_SET_PDEATHSIG = 1
_STOP_SECONDS = 90


def become_supervisor(commands: list[list[str]]) -> NoReturn:
    """Replace this process with one that keeps each of these `mailward` argument lists running."""
    sys.stdout.flush()
    sys.stderr.flush()
    # Always through the console script: `python -m` would import a stray config.py from the working folder.
    argvs = [[sys.executable, os.path.abspath(sys.argv[0]), *command] for command in commands]
    os.execv(sys.executable, [sys.executable, "-I", __file__, json.dumps(argvs)])


def _stop_with_parent() -> None:
    """Ask Linux to send this process SIGTERM when the supervisor dies."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _start(argv: list[str]) -> subprocess.Popen[bytes]:
    # Start the child in its own session, so that Ctrl-C does not reach it. It gets only our single SIGTERM,
    # which lets sends finish.
    return subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, start_new_session=True, preexec_fn=_stop_with_parent
    )


def _supervise(argvs: list[list[str]]) -> None:
    """Keep the commands running until a signal arrives, and then stop them."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, SIGHUP is ignored and must stay so.
        if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:
            signal.signal(number, lambda received, _: signals.append(received))
    children = [_start(argv) for argv in argvs]
    while not signals:
        for index, child in enumerate(children):
            if child.poll() is not None:
                message = f"{' '.join(argvs[index][2:])} ended with status {child.returncode}; restarting it"
                print(json.dumps({"level": "error", "message": message}), file=sys.stderr, flush=True)
                time.sleep(1)
                children[index] = _start(argvs[index])
        time.sleep(0.2)
    for child in children:
        child.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    for child in children:
        try:
            child.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


if __name__ == "__main__":
    _supervise(json.loads(sys.argv[1]))
