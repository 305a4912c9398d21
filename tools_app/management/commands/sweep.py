import time
from typing import Any

from tools_app.calls.notifying import courier
from tools_app.calls.scheduling import new_secrets, scheduler
from tools_app.calls.upkeep import sweep
from tools_app.chat import turns, upkeep
from tools_app.management.base import AppCommand
from tools_app.setup.sources import syncing


class Command(AppCommand):
    help = (
        "Look once at the calls, conversations and schedules that are due. Send the webhooks and mails that are due, "
        "and sync a source that is. Servers and workers do this by themselves."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        done = sweep.sweep()
        for name in scheduler.due():
            if scheduler.run_if_due(name):
                done["schedules taken up"] += 1
        new_secrets.hide()
        went_on = upkeep.sweep()
        if went_on:
            done["conversations continued"] = went_on
        while not turns.is_idle():
            time.sleep(0.1)
        attempts = sum(map(courier.send_due, courier.with_work()))
        if attempts:
            done["deliveries tried"] = attempts
        for source_id in syncing.due():
            syncing.sync(source_id)
            done["source synced"] += 1
        self.stdout.write(", ".join(f"{count} {what}" for what, count in done.items()) or "Nothing was due.")
