"""How long things may take. The short times scale with `EXULU_HEARTBEAT_SECONDS`."""

from datetime import datetime, timedelta

from django.utils import timezone

from tools_app.definition import config

LONGEST_WAIT = timedelta(hours=24)  # How long a call waits for its user, or for a worker.
LONGEST_REVIEW = timedelta(days=7)
REMEMBERED_FOR = timedelta(hours=24)
RECORDING_SECONDS = 600  # How long what a tool has given waits for a database that is away or locked.


def heartbeat() -> timedelta:
    return timedelta(seconds=config.current().heartbeat_seconds)


def heartbeat_timeout() -> timedelta:
    """After this long with no heartbeat, a running call's process is taken for dead."""
    return 4 * heartbeat()


def sweep_interval() -> timedelta:
    return heartbeat() / 5


def second_look(age: timedelta = timedelta()) -> timedelta:
    """The pause before a queued or waiting call is looked at again. It grows with age, to spare a long backlog."""
    return min(max(age / 2, 3 * heartbeat()), 60 * heartbeat())


def backoff(retries_used: int) -> timedelta:
    return min(heartbeat() / 10 * (1 << min(retries_used, 10)), 6 * heartbeat())


def delivery_backoff(attempts: int) -> timedelta:
    """From 5 seconds, doubling up to an hour."""
    return min(heartbeat() / 2 * (1 << min(attempts, 20)), 360 * heartbeat())


def slow_checks() -> timedelta:
    """After this long, a validator or an approval function is taken for stuck."""
    return 12 * heartbeat()


def deployment() -> timedelta:
    """How long processes may disagree about which tools exist."""
    return 30 * heartbeat()


def retention_cutoff() -> datetime | None:
    """Records from before this time are deleted. It is None if they are all kept."""
    days = config.current().retention_days
    if days is None or days <= 0:
        return None
    return timezone.now() - timedelta(days=days)
