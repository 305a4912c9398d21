"""The project's Celery app. It takes its options from the dictionary in the `CELERY` setting."""

import logging
import os
from typing import Any

from celery import Celery, signals
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "exulu_platform.settings")

logger = logging.getLogger(__name__)

app = Celery("exulu_platform")
app.add_defaults(lambda: settings.CELERY)
app.set_default()
app.autodiscover_tasks()  # A worker imports `tasks.py` from each installed app.


@signals.setup_logging.connect
def keep_django_logging(**kwargs: Any) -> None:
    """Celery replaces the logging set-up unless this signal has a receiver."""


@signals.beat_init.connect
def name_the_schedule(**kwargs: Any) -> None:
    """Beat with the wrong settings module would otherwise look healthy, and never send anything."""
    entries = ", ".join(app.conf.beat_schedule)
    if entries:
        logger.info("The schedule in %s has: %s.", settings.SETTINGS_MODULE, entries)
    else:
        logger.warning("%s has no beat_schedule. Is DJANGO_SETTINGS_MODULE set?", settings.SETTINGS_MODULE)
