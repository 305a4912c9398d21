"""After a restore from backup, the database doesn't know what has happened since the backup was made."""

from django.apps import apps

from tools_app.calls import states
from tools_app.models import Call, Status

MESSAGE = "The platform was restored from a backup. The call's action may have happened. Do not repeat it unchecked."


def end_unfinished_calls() -> int:
    """Fail every unfinished call, since any of them may have run already. Returns how many there were.

    Parents are ended first. Otherwise a child's end would wake its parent.
    """
    calls = Call.objects.brief().unfinished().order_by("depth")
    return sum(states.move(call, Status.FAILED, **states.failure("restored", MESSAGE)) for call in list(calls))


def end_sessions() -> None:
    """Sign everybody out, since a session in the backup may have been ended since."""
    if apps.is_installed("django.contrib.sessions"):
        apps.get_model("sessions.Session").objects.all().delete()
