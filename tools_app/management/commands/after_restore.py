from typing import Any

from tools_app.calls.scheduling import scheduler
from tools_app.calls.upkeep import restoring
from tools_app.chat import upkeep
from tools_app.management.base import AppCommand
from tools_app.people import revoking


class Command(AppCommand):
    help = "After restoring a backup, and before starting anything: end unfinished work, tokens and sessions."

    def handle(self, *args: Any, **options: Any) -> None:
        restoring.end_sessions()
        upkeep.stop_after_restore()
        self.stdout.write(f"Everybody is signed out. Tokens revoked: {revoking.all_tokens()}.")
        self.stdout.write("Repeat what was done since the backup to shut somebody out, such as replacing a secret.")
        missed = scheduler.pass_over_missed_times()
        if missed:
            self.stdout.write(f"Schedules whose missed time is not made up, since it may have run: {missed}.")
        self.stdout.write(f"Unfinished calls ended: {restoring.end_unfinished_calls()}.")
