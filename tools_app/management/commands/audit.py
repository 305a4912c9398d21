import argparse
import contextlib
from datetime import date, datetime, time
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from tools_app.audit import erasure, exporting
from tools_app.audit.entries import Selection
from tools_app.definition.errors import NotFound
from tools_app.management.base import AppCommand
from tools_app.models import ApplicationUser


class Command(AppCommand):
    help = "Print calls with their decisions, refusals and changes of configuration, oldest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--since", help="A day such as 2027-01-31, or a time such as 2027-01-31T09:00.")
        parser.add_argument("--until", help="Likewise. A day is included to its end.")
        parser.add_argument("--user", help="Only what this person asked for, decided or changed.")
        parser.add_argument("--format", choices=exporting.FORMATS, type=str.lower, default="jsonl")
        contents = "Whether inputs, results and reasons are included. They are by default."
        parser.add_argument("--contents", action=argparse.BooleanOptionalAction, default=True, help=contents)

    def handle(self, *args: Any, format: str, contents: bool, **options: Any) -> None:
        asked = {name: str(options[name]).strip() for name in ("since", "until", "user") if options[name] is not None}
        since, until = _moment(asked, "since", time.min), _moment(asked, "until", time.max)
        if since and until and since > until:
            raise CommandError("--since is later than --until.")
        if "user" in asked:
            _require_known(asked["user"])
        selection = Selection(
            since=since,
            until=min(until or timezone.now(), timezone.now()),
            username=asked.get("user", ""),
            with_contents=contents,
        )
        for piece in exporting.export(selection, format, asked=asked):
            self.stdout.write(piece, ending="")


def _moment(asked: dict[str, str], name: str, clock: time) -> datetime | None:
    """A time without a zone is in the project's."""
    if name not in asked:
        return None
    for read in (lambda text: datetime.combine(date.fromisoformat(text), clock)), datetime.fromisoformat:
        with contextlib.suppress(ValueError):
            moment = read(asked[name])
            if 1970 <= moment.year < 9999:
                if timezone.is_aware(moment):
                    return moment
                return timezone.make_aware(moment)
    raise CommandError(
        f"--{name} takes a day such as 2027-01-31 or a time such as 2027-01-31T09:00, not {asked[name]!r}."
    )


def _require_known(name: str) -> None:
    """An empty export for a mistyped name would pass for proof that the person did nothing."""
    if not (name and ApplicationUser.objects.filter(external_id=name).exists()):
        try:
            erasure.Person.named(name)
        except NotFound as refusal:
            raise CommandError(refusal.detail) from None
