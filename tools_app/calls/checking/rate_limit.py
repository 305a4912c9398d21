"""Limits each user's calls per minute. They are counted in Redis, or by each process if there is no Redis."""

import math
import threading
import time
from collections import Counter
from typing import TYPE_CHECKING

from tools_app.definition import config
from tools_app.definition.errors import RateLimited
from tools_app.runtime import shared_redis
from tools_app.runtime.process import per_process

if TYPE_CHECKING:
    from redis import Redis


class _LocalCounts:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.minute = 0
        self.counts: Counter[str] = Counter()

    def add(self, user: str, minute: int) -> int:
        with self.lock:
            if minute > self.minute:
                self.minute, self.counts = minute, Counter()
            self.counts[user] += 1
            return self.counts[user]


_local = per_process(_LocalCounts)


def count(user_id: object) -> None:
    """Count one call. Raises `RateLimited`."""
    settings = config.current()
    if not settings.rate_limit:
        return
    minute, second = divmod(time.time(), 60)
    made = _local().add(str(user_id), int(minute))
    if settings.redis_url:
        key = f"exulu:rate:{user_id}:{minute:.0f}"
        made = max(made, shared_redis.at(settings.redis_url).attempt(lambda client: _add(client, key)) or 0)
    if made > settings.rate_limit:
        raise RateLimited(f"The limit is {settings.rate_limit} calls a minute.", retry_after=math.ceil(60 - second))


def _add(client: "Redis", key: str) -> int:
    made = int(client.incr(key))
    if made == 1:
        client.expire(key, 120)
    return made
