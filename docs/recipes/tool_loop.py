"""A small tool loop for any OpenAI-compatible chat endpoint."""

import json
import os
from typing import Any
from urllib.request import Request, urlopen

from mailward_client import Mailward, Result

MODEL_URL = os.environ["MODEL_URL"].rstrip("/")
MODEL_NAME = os.environ["MODEL_NAME"]
MAX_TURNS = 12
SENDING_TOOLS = ("send_email", "reply_email", "forward_email")


def run(mailward: Mailward, instructions: str, task: str, **fixed: Any) -> list[Result]:
    """Let the model work with this client's tools, and return the mails that it sent.

    `fixed` holds arguments of send_email that the model cannot change.
    """
    listed = mailward.list_tools("openai")
    if "error" in listed:
        raise RuntimeError(listed["error"])
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": task}]
    sent = []
    for _ in range(MAX_TURNS):
        messages.append(reply := _ask(messages, listed["tools"]))
        if not reply.get("tool_calls"):
            break
        for call in reply["tool_calls"]:
            name = call["function"]["name"]
            result = _call(mailward, name, call["function"]["arguments"], fixed)
            print(f"{name!r}: {result.get('code', 'ok')}", flush=True)
            if name in SENDING_TOOLS and result.get("ok"):
                sent.append(result)
            if "image" in result:  # A tool message holds only text, and base64 would fill the context.
                result = {"error": "This file is a picture, which this program cannot show to you."}
            # A refusal goes back like any result: its hint tells the model what to do next.
            content = json.dumps(result, ensure_ascii=False)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return sent


def _call(mailward: Mailward, name: str, text: str, fixed: dict[str, Any]) -> Result:
    try:
        arguments = json.loads(text or "{}")
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        return {"error": "The arguments must be a JSON object.", "code": "invalid_arguments"}
    return mailward.call(name, arguments | fixed if name == "send_email" else arguments)


def _ask(messages: list[Any], tools: list[Any]) -> Any:
    body = json.dumps({"model": MODEL_NAME, "messages": messages, "tools": tools}).encode()
    request = Request(f"{MODEL_URL}/chat/completions", body, {"Content-Type": "application/json"})
    if key := os.environ.get("MODEL_KEY"):
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    with urlopen(request, timeout=120) as response:
        return json.load(response)["choices"][0]["message"]
