from typing import Any

from django.core.management import CommandError, CommandParser

from tools_app.management.base import AppCommand, user_named
from tools_app.people import scopes, tokens

MAX_DAYS, MAX_NAME_CHARS = 3650, 100


class Command(AppCommand):
    help = "Print a new bearer token for a user, and nothing else."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")
        parser.add_argument(
            "--scope",
            action="append",
            choices=scopes.PERSONAL,
            help=f"Repeat it for several. By default: {' and '.join(scopes.DEFAULT)}.",
        )
        parser.add_argument("--days", type=float, default=30, help="How long it lasts (default: %(default)s).")
        parser.add_argument("--name", default="", help="What it is for. Lists of tokens show this.")

    def handle(
        self, *args: Any, username: str, scope: list[str] | None, days: float, name: str, **options: Any
    ) -> None:
        if len(name) > MAX_NAME_CHARS:
            raise CommandError(f"--name can have {MAX_NAME_CHARS} characters at most.")
        if not 0 < days <= MAX_DAYS:
            raise CommandError(f"--days must be above 0, and {MAX_DAYS} at most.")
        self.stdout.write(tokens.issue(user_named(username), scopes=scope or scopes.DEFAULT, days=days, name=name))
