"""The times that a cron expression names in a time zone. Every time that is returned is in UTC."""

import difflib
import functools
import zoneinfo
from collections.abc import Iterator
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError
from django.utils import timezone

_FIVE_FIELDS = "Give five fields: minute, hour, day of the month, month and day of the week, such as 0 2 * * *."


@functools.cache
def zones() -> frozenset[str]:
    return frozenset(zoneinfo.available_timezones() - {"localtime"})  # That one differs from machine to machine.


def problems(cron: str, time_zone: str) -> dict[str, str]:
    """What is wrong with `cron` and with `time_zone`, under those names."""
    found = {}
    if len(cron.split()) != 5:
        found["cron"] = _FIVE_FIELDS
    else:
        try:
            if next(CronSim(cron, timezone.now()), None) is None:
                found["cron"] = "No date fits this expression."
        except CronSimError as error:
            found["cron"] = f"{error}. {_FIVE_FIELDS}"
    if time_zone not in zones():
        found["time_zone"] = f"There is no time zone {time_zone[:64]!r}. {_advice_on(time_zone[:64])}"
    return found


def _advice_on(unknown_zone: str) -> str:
    """People often give only the city. Nothing is guessed for an offset, since Etc/GMT+1 is an hour behind UTC."""
    regional = [zone for zone in sorted(zones()) if "/" in zone and "GMT" not in zone]
    spellings = {name.casefold(): zone for zone in regional for name in (zone, zone.rpartition("/")[2])}
    close = difflib.get_close_matches(unknown_zone.casefold(), spellings, n=1, cutoff=0.85)
    if close:
        return f"Did you mean {spellings[close[0]]}?"
    return "Give one such as Europe/Berlin or UTC."


def in_words(cron: str) -> str:
    return CronSim(cron, timezone.now()).explain()


def after(moment: datetime, cron: str, time_zone: str) -> Iterator[datetime]:
    for local in CronSim(cron, moment.astimezone(zoneinfo.ZoneInfo(time_zone))):
        # In the hour that repeats when the clocks go back, cronsim also gives the times of its first pass.
        if local.astimezone(UTC) > moment:
            yield local.astimezone(UTC)


def latest(first: datetime, now: datetime, cron: str, time_zone: str) -> datetime:
    """The last of the times from `first` until `now`."""
    earlier = CronSim(cron, now.astimezone(zoneinfo.ZoneInfo(time_zone)), reverse=True)
    found = next(earlier, first).astimezone(UTC)
    if first < found <= now:
        return found
    return first
