"""Log lines as JSON, with no secret, token or body in them."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime

from django.db import OperationalError

from integrations.lib.errors import UserFacingError

_URL_TOKEN = re.compile(r"(/hooks/+\w+/+|/connect/+(?:link/+|callback\?))\S+", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s]+@")
# Only these exceptions' messages are logged. Others may quote the mail or secret that caused them.
_SAFE_TO_QUOTE = (UserFacingError, OperationalError, ConnectionError, TimeoutError)


def _redact(text: str) -> str:
    return _URL_PASSWORD.sub(r"\1***@", _URL_TOKEN.sub(r"\1***", text))


class JsonFormatter(logging.Formatter):
    """Writes each record as one line of JSON. The items of `extra={"fields": {...}}` become keys."""

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        message = record.getMessage()
        if error and record.name.startswith("celery.app.trace"):
            message = message.partition(" raised ")[0] + " failed"  # The rest is the exception's repr.
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _redact(message),
            **getattr(record, "fields", {}),
        }
        if error:
            line["exception"] = type(error).__name__
            if isinstance(error, _SAFE_TO_QUOTE):
                line["reason"] = _redact(str(error))
            frames = traceback.extract_tb(error.__traceback__)
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(line, default=str)
