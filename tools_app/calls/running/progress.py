"""Stores what a run yields, as numbered events."""

from typing import Any

from django.db import transaction

from tools_app.calls import timing
from tools_app.calls.watching import wakeups
from tools_app.definition import config, plain_json
from tools_app.models import Call, Progress, Status
from tools_app.runtime import compiled, database

MAX_BYTES = 64 * 2**20  # For all the events of one run. Later ones are dropped.


class Recorder:
    def __init__(self, call: Call, *, is_replay: bool = False) -> None:
        self._call = call
        self._repeats = call.progress_count if is_replay else 0  # A replay yields these again first.
        self._claim = {"id": call.pk, "status": Status.RUNNING.value, "attempt": call.attempt}
        self._unwritten: list[dict[str, Any]] = []
        self._dropping = False
        self._bytes = 0

    def add(self, event: dict[str, Any]) -> bool:
        """Store an event. Returns False if this attempt no longer owns the call, as after a cancellation."""
        if self._repeats:
            self._repeats -= 1
            return True
        self._bytes += len(plain_json.dumps(event).encode())
        count = self._call.progress_count + len(self._unwritten)
        if count < config.current().max_progress_events and self._bytes <= MAX_BYTES:
            self._unwritten.append(event)
        else:
            self._dropping = True
        # Inside the tool's own transaction a write would lock the call's row, and be undone by a rollback.
        return database.in_transaction() or self.flush()

    def files_as_before(self) -> list[str]:
        """If the next event repeats one that is on record, the ids of that one's files."""
        if not self._repeats:
            return []
        number = self._call.progress_count - self._repeats + 1
        stored = Progress.objects.filter(call=self._call.pk, number=number).values_list("data", flat=True)
        return [each["id"] for event in stored for each in event.get("files", ())]

    def flush(self) -> bool:
        call = self._call
        if not self._unwritten and (call.progress_truncated or not self._dropping):
            return True
        changes = {
            "progress": self._unwritten[-1] if self._unwritten else call.progress,
            "progress_count": call.progress_count + len(self._unwritten),
            "progress_truncated": self._dropping,
        }
        if not database.persistently(lambda: self._write(changes), seconds=timing.RECORDING_SECONDS):
            return False
        self._unwritten.clear()
        vars(call).update(changes)
        wakeups.announce(call)
        return True

    @transaction.atomic
    def _write(self, changes: dict[str, Any]) -> bool:
        if not compiled.update(Call, changes, where=self._claim):
            return False
        numbered = enumerate(self._unwritten, start=self._call.progress_count + 1)
        events = [Progress(call_id=self._call.pk, number=number, data=data) for number, data in numbered]
        Progress.objects.bulk_create(events, ignore_conflicts=True)  # A write may be repeated after a lost reply.
        return True
