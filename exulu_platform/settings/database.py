"""Builds the database setting: the PostgreSQL at `DATABASE_URL`, or else SQLite in the data folder."""

from typing import Any

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from exulu_platform.data_folder import DataFolder
from exulu_platform.settings import environment as env


def configure(data: DataFolder) -> dict[str, Any]:
    url = env.text("DATABASE_URL")
    if url:
        return _postgresql(url)
    return _sqlite(data)


def _sqlite(data: DataFolder) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": str(data.path("exulu.sqlite3")),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # With less than FULL, a power cut could erase the record that a call started, and it would run twice.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            # A deferred transaction fails at once if it starts to write while another writes. An immediate one waits.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        },
    }


def _postgresql(url: str) -> dict[str, Any]:
    # The message leaves the URL out: it holds a password.
    refusal = ImproperlyConfigured(
        "DATABASE_URL must look like postgresql://user:password@host:5432/name, with special characters "
        "percent-encoded. Leave it unset to use SQLite."
    )
    try:
        parsed = dj_database_url.parse(url)
    except ValueError:
        raise refusal from None
    if parsed["ENGINE"] != "django.db.backends.postgresql" or not parsed["NAME"]:
        raise refusal
    pool = {
        "min_size": 1,
        "max_size": env.read("EXULU_DB_POOL_SIZE", env.positive_count, 8),
        "timeout": 10,
        # The pool doubles its pause between tries. Giving up early lets the next request start afresh, so a long
        # outage isn't followed by a long wait.
        "reconnect_timeout": 5,
    }
    # Without the keepalives, a server that vanishes holds its callers for the system's TCP timeout.
    limits = {"connect_timeout": 5, "keepalives_idle": 30, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
    prepare_after = None
    if env.read("EXULU_DB_PREPARED", env.boolean, True):
        prepare_after = 1
    return {
        **parsed,
        "ENGINE": "exulu_platform.postgresql",
        "OPTIONS": {**limits, **parsed.get("OPTIONS", {}), "pool": pool, "prepare_threshold": prepare_after},
    }
