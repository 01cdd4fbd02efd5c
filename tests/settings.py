"""Settings for tests that run in the test process: the product's own, with a throwaway data folder."""

import atexit
import os
import shutil
import tempfile

_folder = tempfile.mkdtemp(prefix="mailward-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
for _name in list(os.environ):
    if _name.startswith("MAILWARD_") or _name in ("DATABASE_URL", "REDIS_URL", "SECRET_KEY"):
        del os.environ[_name]
os.environ.update(MAILWARD_DATA_DIR=_folder, MAILWARD_PROVIDER_TIMEOUT="3", MAILWARD_LEASE_SECONDS="8")
if os.environ.get("TEST_POSTGRES"):
    from tests.support.migrated import start_postgres

    os.environ.update(DATABASE_URL=start_postgres(), SECRET_KEY="s" * 50, MAILWARD_VAULT_KEYS="v" * 32)

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES, PASSWORD_HASHERS  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, as in the product, so that threads wait for each other's locks.
    DATABASES["default"]["NAME"] = f"{_folder}/test.sqlite3"
    # The product keeps SQLite's caches small to save memory. Here time matters more.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF; PRAGMA cache_size=-20000"
    DATABASES["default"]["OPTIONS"]["cached_statements"] = 2000
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher", *PASSWORD_HASHERS]
# Or every test client would scan the static files first.
WHITENOISE_AUTOREFRESH = True
