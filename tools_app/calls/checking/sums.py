"""Sums for a calendar hour, day or month, which are exact across processes. Quotas and rules' totals are kept in them.

Adding to a sum locks its row until the transaction ends. So of two calls at once, the second sees the first's share.
"""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from django.db import connection
from django.db.models import F
from django.utils import timezone

from tools_app.models import Sum
from tools_app.models.agent_tool import Period

_BILLION = 10**9
_KEY = "rule, tool_id, key, expires_at"
# The ORM can't add to a row that it may have to insert.
_ADD = f"""
    INSERT INTO {Sum._meta.db_table} AS kept ({_KEY}, units, billionths) VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT ({_KEY})
    DO UPDATE SET units = kept.units + excluded.units, billionths = kept.billionths + excluded.billionths
    WHERE kept.units < %s
"""


@dataclass(frozen=True, order=True, kw_only=True)
class Place:
    """It names one sum."""

    rule: str = ""
    tool_id: str = ""
    key: str
    expires_at: datetime


def add(place: Place, amount: Decimal, *, if_below: int = 2**62) -> bool:
    """Returns False, and adds nothing, if the sum has reached `if_below`."""
    expires_at = connection.ops.adapt_datetimefield_value(place.expires_at)
    with connection.cursor() as cursor:
        cursor.execute(_ADD, [place.rule, place.tool_id, place.key, expires_at, *_split(amount), if_below])
        return bool(cursor.rowcount)


def take_back(place: Place, amount: Decimal) -> None:
    units, billionths = _split(amount)
    Sum.objects.filter(**asdict(place)).update(units=F("units") - units, billionths=F("billionths") - billionths)


def read(place: Place) -> Decimal:
    units, billionths = Sum.objects.values_list("units", "billionths").get(**asdict(place))
    return units + Decimal(billionths) / _BILLION


def _split(amount: Decimal) -> tuple[int, int]:
    return divmod(int(amount * _BILLION), _BILLION)


def end_of(per: str, moment: datetime) -> datetime:
    """When the hour, day or month ends that `moment` is in, by the clock of the project's time zone."""
    start = timezone.localtime(moment, timezone.get_default_timezone()).replace(minute=0, second=0, microsecond=0)
    if per == Period.HOUR:
        return start.astimezone(UTC) + timedelta(hours=1)
    midnight = start.replace(hour=0, fold=0)
    if per == Period.DAY:
        return (midnight + timedelta(days=1)).astimezone(UTC)
    return (midnight.replace(day=28) + timedelta(days=4)).replace(day=1).astimezone(UTC)
