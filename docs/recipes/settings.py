"""The setting that every recipe needs."""

import os

MAILWARD_URL = os.environ.get("MAILWARD_URL", "http://127.0.0.1:8000")
