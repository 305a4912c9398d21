import argparse
import gc
import os
import socket
import sys
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from exulu_platform.celery import app
from exulu_platform.serving.parent_link import ParentLink, exit_soon
from exulu_platform.settings import environment
from tools_app import catalog


class Command(BaseCommand):
    """This is the worker itself. `cli.py` starts it as a child of the parent process."""

    help = "Run jobs on a Celery worker."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--concurrency", type=int, default=8, help="Jobs at a time (default: %(default)s).")
        parser.add_argument(
            "--queues",
            type=environment.names,
            help="Comma-separated. By default: `celery`, and every queue that a tool names.",
        )
        parser.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)

    def handle(self, *args: Any, concurrency: int, queues: list[str] | None, supervised: bool, **options: Any) -> None:
        if concurrency < 1:
            raise CommandError("--concurrency must be 1 or more.")
        if not supervised:
            raise CommandError("Start it as `exulu worker`.")
        parent = ParentLink()
        every_queue = {app.conf.task_default_queue, *catalog.queues()}
        os.environ["CELERY_SKIP_CHECKS"] = "true"  # Django ran the system checks before this command.
        worker = app.Worker(
            hostname=f"exulu-{os.getpid()}@{socket.gethostname()}",
            pool_cls="threads",
            concurrency=concurrency,
            queues=queues or sorted(every_queue),
            quiet=True,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        gc.freeze()  # Everything loaded so far lives until exit, so the garbage collector can skip it.
        parent.report_ready()
        worker.start()
        exit_soon(worker.exitcode or 0)
        sys.exit(worker.exitcode)
