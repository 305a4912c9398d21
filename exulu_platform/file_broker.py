"""A Celery broker that keeps each message in a file, for a single machine without Redis.

Kombu's own filesystem transport creates a message's file before writing it and reads without a lock, which loses
messages and can stop a worker. Here a publisher renames the file once it is complete, and a worker claims it by
renaming it again. A rename is atomic, so only one worker gets each message.
"""

import contextlib
import logging
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from queue import Empty
from typing import Any
from urllib.parse import quote

from kombu.transport import virtual
from kombu.utils import json

logger = logging.getLogger(__name__)


class Channel(virtual.Channel):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._listed: dict[str, deque[Path]] = defaultdict(deque)

    def _put(self, queue: str, message: dict[str, Any], **kwargs: Any) -> None:
        link = self._link(queue, message)
        if link and link.exists():  # The sweeper sends a job again in case it was lost, and this one wasn't.
            return
        folder = self._folder(queue)
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f"{time.time_ns():020}-{uuid.uuid4().hex}.draft"
        draft.write_text(json.dumps(message), encoding="utf-8")
        if link:
            with contextlib.suppress(OSError):  # Without the link, the worst case is a second message.
                link.unlink(missing_ok=True)
                link.symlink_to(draft.with_suffix(".message").name)
        draft.rename(draft.with_suffix(".message"))

    def _get(self, queue: str, timeout: float | None = None) -> dict[str, Any]:
        for file in self._next_files(queue):
            try:
                taken = file.rename(file.with_suffix(".taken"))
            except FileNotFoundError:
                continue  # Another worker claimed it first.
            try:
                message: dict[str, Any] = json.loads(taken.read_bytes())
                self.Message(message, channel=self)
            except (ValueError, LookupError, TypeError, AttributeError):
                logger.warning("Set aside an unreadable message: %s", taken.rename(file.with_suffix(".unreadable")))
                continue
            taken.unlink()
            link = self._link(queue, message)
            if link:
                link.unlink(missing_ok=True)
            return message
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._waiting(queue))

    def _purge(self, queue: str) -> int:
        files = self._waiting(queue)
        for file in files:
            file.unlink(missing_ok=True)
        return len(files)

    def _next_files(self, queue: str) -> Iterator[Path]:
        """The oldest come first. The folder is listed only when the last listing is used up, so a backlog is cheap."""
        listed = self._listed[queue]
        while listed:
            yield listed.popleft()
        listed.extend(self._waiting(queue))
        while listed:
            yield listed.popleft()

    def _link(self, queue: str, message: dict[str, Any]) -> Path | None:
        """A symbolic link, named for a call's id, to its message. It leads nowhere once the message has been taken."""
        headers = message.get("headers") or {}
        is_a_call = headers.get("task") == "tools_app.run_call" and headers.get("id")
        if is_a_call:
            return self._folder(queue) / f"{quote(str(headers['id']), safe='')}.link"
        return None

    def _waiting(self, queue: str) -> list[Path]:
        return sorted(self._folder(queue).glob("*.message"), key=str)

    def _folder(self, queue: str) -> Path:
        client: Any = self.connection.client
        return Path(client.transport_options["folder"], f"{quote(queue, safe='')}.queue")


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "files"
    polling_interval = 0.05

    @property
    def default_connection_params(self) -> dict[str, Any]:
        return {}  # Files have no host. With the inherited one, Kombu warns at each start that none was given.

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:  # type: ignore[override]
        # Celery acknowledges started tasks only between calls of this method, and fetches no more until it has. It
        # passes a timeout of two seconds, which would stall a burst of jobs for that long after every few.
        super().drain_events(connection, timeout=self.polling_interval)
