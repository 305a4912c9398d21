from typing import Any

from django.core.management import CommandError, CommandParser

from tools_app.management.base import AppCommand, user_named
from tools_app.models import ApplicationUser
from tools_app.people.sign_on import links


class Command(AppCommand):
    help = f"Print a link that signs a user in once, within {links.MINUTES} minutes. It needs no password or provider."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        user = user_named(username)
        if ApplicationUser.of(user):
            raise CommandError("An application's user never signs in here.")
        self.stdout.write(links.issue(user))
