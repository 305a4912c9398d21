"""Builds the `CELERY` setting. The broker is the Redis at `REDIS_URL`, or else files in the data folder."""

import contextlib
from typing import Any
from urllib.parse import quote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from exulu_platform.data_folder import DataFolder
from exulu_platform.settings import environment as env

_FORMS = "redis://host:6379/0, rediss://host:6379/0 or unix:///path/to/socket"


def redis_url() -> str:
    url = env.text("REDIS_URL")
    if url:
        _parsed(url)
    return url


def _parsed(url: str) -> dict[str, Any]:
    """The URL's parts, as the Redis client reads them. No message repeats the URL, which may hold a password."""
    import redis  # It takes as long to import as all the other settings, so a command without Redis is spared it.

    try:
        pool = redis.ConnectionPool.from_url(url)
        with contextlib.suppress(redis.RedisError):
            pool.connection_class(**pool.connection_kwargs)  # This tries the options, and opens no connection.
    except ValueError:
        raise ImproperlyConfigured(f"REDIS_URL must look like {_FORMS}.") from None
    except TypeError:
        raise ImproperlyConfigured("REDIS_URL has an option after '?' that the Redis client doesn't know.") from None
    path = urlsplit(url).path.strip("/")
    if not (path if url.startswith("unix:") else not path or path.isdecimal()):
        raise ImproperlyConfigured(f"REDIS_URL must look like {_FORMS}.")
    return dict(pool.connection_kwargs)


def configure(data: DataFolder, redis_url: str) -> dict[str, Any]:
    return {
        **(_redis(redis_url) if redis_url else _files(data)),
        # A publisher gives up at once. Every call is in the database, and the sweeper resends a lost message.
        "task_publish_retry": False,
        "task_ignore_result": True,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "worker_prefetch_multiplier": 1,
        "worker_enable_remote_control": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
    }


def _redis(url: str) -> dict[str, Any]:
    parts = _parsed(url)
    configuration: dict[str, Any] = {
        "broker_url": _for_celery(urlsplit(url).scheme, parts),
        "broker_connection_timeout": 1,
        "broker_transport_options": {
            "max_retries": 0,
            # Emulated acknowledgements cost two round trips for each job, and the sweeper resends a lost one sooner.
            "ack_emulation": False,
            "socket_connect_timeout": 1,
            "socket_timeout": 2,
            "socket_keepalive": True,
        },
    }
    if url.startswith("rediss://"):
        # Left to itself, Celery doesn't check the server's certificate.
        tls = {"ssl_cert_reqs": "required", **{name: parts[name] for name in parts if name.startswith("ssl_")}}
        configuration["broker_use_ssl"] = {**tls, "ssl_cert_reqs": tls["ssl_cert_reqs"].lower().removeprefix("cert_")}
    return configuration


def _for_celery(scheme: str, parts: dict[str, Any]) -> str:
    """Celery reads URLs in its own way, so it gets one that is written anew, with no option that it doesn't know."""
    username, password = (quote(parts.get(name) or "", safe="") for name in ("username", "password"))
    login, database = f"{username}:{password}@" if username or password else "", parts.get("db", 0)
    if scheme == "unix":
        return f"redis+socket://{login}{quote(parts['path'])}?virtual_host={database}"
    host = parts.get("host", "localhost")
    return f"{scheme}://{login}{f'[{host}]' if ':' in host else host}:{parts.get('port', 6379)}/{database}"


def _files(data: DataFolder) -> dict[str, Any]:
    return {
        "broker_transport": "exulu_platform.file_broker:Transport",
        "broker_transport_options": {"folder": str(data.path("broker"))},
    }
