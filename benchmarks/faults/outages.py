"""Takes away the servers that Mailward depends on. Each function returns when its server is back."""

import time
from typing import Any

import redis


def wipe_redis(product: Any) -> None:
    with redis.Redis.from_url(product.redis.url) as client:
        client.flushall()


def stop_redis(product: Any) -> None:
    product.redis.stop()
    time.sleep(5)
    product.redis.start()


def crash_postgres(product: Any) -> None:
    product.postgres.stop("immediate")
    time.sleep(2)
    product.postgres.start()


def restart_dovecot(dovecot: Any) -> None:
    dovecot.stop()
    time.sleep(2)
    dovecot.start()
