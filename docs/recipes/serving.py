"""A minimal web server for the recipes. In a real application, use the views of your web framework."""

import os
import threading
import traceback
from collections import deque
from collections.abc import Callable
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from mailward_client import InvalidWebhook, verify_webhook

MAX_BODY_BYTES = 100_000


def serve(port: int, on_post: Callable[[Message, bytes], tuple[int, str]], page: str = "") -> None:
    """Answer GET with `page`, and POST with the status and HTML that `on_post` returns."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            self.answer(200, page)

        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "0")
            if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
                return self.answer(413, "That is too long.")
            try:
                status, html = on_post(self.headers, self.rfile.read(int(length)))
            except Exception:
                traceback.print_exc()
                status, html = 500, "That did not work. Please try again."
            return self.answer(status, html)

        def answer(self, status: int, html: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(html.encode())

    with ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", port))), Handler) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


def listen(port: int, event_type: str, on_event: Callable[[dict[str, Any], str], None]) -> None:
    """Run `on_event(event, webhook_id)` for each signed webhook of this type that has a run token."""
    secret = os.environ["LISTENER_SECRET"]
    done: deque[str] = deque(maxlen=10_000)
    one_at_a_time = threading.Lock()

    def on_post(headers: Message, body: bytes) -> tuple[int, str]:
        try:
            event = verify_webhook(secret, headers, body)
        except InvalidWebhook as error:
            return 401, str(error)
        # Respond only after the run, so that Mailward retries the webhook if the run fails. Mailward
        # also retries when a run is slow. That retry waits for this lock, and then finds the work done.
        with one_at_a_time:
            if event["type"] == event_type and "run_token" in event and headers["webhook-id"] not in done:
                on_event(event, headers["webhook-id"])
                done.append(headers["webhook-id"])
        return 200, "Done."

    serve(port, on_post)
