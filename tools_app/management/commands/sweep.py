from typing import Any

from tools_app.calls.notifying import courier
from tools_app.calls.upkeep import sweep
from tools_app.management.base import AppCommand
from tools_app.setup.sources import syncing


class Command(AppCommand):
    help = (
        "Look once at the calls that are due: expire, settle or send them. Send the webhooks and mails that are due, "
        "and sync a source that is. Servers and workers do this by themselves."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        done = sweep.sweep()
        attempts = sum(map(courier.send_due, courier.with_work()))
        if attempts:
            done["deliveries tried"] = attempts
        for source_id in syncing.due():
            syncing.sync(source_id)
            done["source synced"] += 1
        self.stdout.write(", ".join(f"{count} {what}" for what, count in done.items()) or "Nothing was due.")
