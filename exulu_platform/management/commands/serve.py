import argparse
import gc
import socket
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.db import OperationalError, connections

from exulu_platform.demo import seeding
from exulu_platform.serving import address, options
from exulu_platform.serving.parent_link import ParentLink, exit_soon
from exulu_platform.serving.server import Server, refuse_calls
from exulu_platform.serving.start_up import start_up_lock
from exulu_platform.settings import environment


class Command(BaseCommand):
    """This is one web process. `cli.py` starts it as a child of the parent process."""

    help = "Migrate the database, then serve the admin and the API, with a worker unless EXULU_WORKERS=false."
    requires_system_checks = ()  # `_prepare` runs them under the start-up lock, because some open the database.

    def add_arguments(self, parser: CommandParser) -> None:
        options.add_to(parser)
        parser.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)

    def handle(self, *args: Any, supervised: bool, **others: Any) -> None:
        if not supervised:
            raise CommandError("Start it as `exulu serve`.")
        # With the default of 700, the collector scans the objects of each migration and each request several times.
        gc.set_threshold(10_000)
        parent = ParentLink()
        with socket.socket(fileno=parent.assignment.listener) as listener:
            if parent.assignment.is_first:
                self._prepare()
            server = Server()
            parent.report_ready(before_replacement=refuse_calls)
            server.run(sockets=[listener])
        exit_soon()

    def _prepare(self) -> None:
        try:
            with start_up_lock():
                self.check()
                call_command("migrate", interactive=False, verbosity=0)
                self.check(databases=["default"], tags=["database"])
                self._greet()
        except OperationalError as error:
            raise CommandError(f"Can't use the database: {error}") from error
        connections.close_all()
        _record_address()

    def _greet(self) -> None:
        if settings.EXULU_DEMO:
            self.stdout.write(seeding.prepare())
        else:
            self.stdout.write(f"Admin: {settings.EXULU_PUBLIC_URL}/admin/ (`exulu createsuperuser` makes a login)")
        self.stdout.flush()


def _record_address() -> None:
    """Other commands use the address in links. It is only a convenience, so a read-only folder doesn't stop us."""
    if environment.text("EXULU_PUBLIC_URL") and not settings.DATA_FOLDER.root.exists():
        return
    if settings.EXULU_PUBLIC_URL == settings.SERVED_URL or settings.EXULU_DEMO:
        with suppress(ImproperlyConfigured):
            settings.DATA_FOLDER.write(address.RECORD, settings.SERVED_URL)
