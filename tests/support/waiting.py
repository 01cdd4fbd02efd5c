import random
import socket
import time
from contextlib import suppress

# Below the ephemeral range, so that no outgoing connection takes a port while its server restarts.
_PORTS = random.SystemRandom().sample(range(10000, 20000), 10000)


def free_port():
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", _PORTS.pop()))
            return probe.getsockname()[1]


def until(check, what, seconds=60, pause=0.1):
    """Call `check` until it returns a true value, and return that value."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s waiting for {what}"
        time.sleep(pause)
    return result
