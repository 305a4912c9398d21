"""Each test names something that `exulu_platform` uses but its library doesn't document, and says why we need it.

When one fails after an upgrade, mend the module that it names before you widen the range in pyproject.toml.
"""

import asyncio
import inspect
import signal
import socket

import pytest
import uvicorn
from celery import Celery
from django.core.files import locks
from django.db.backends.postgresql import base as postgresql
from kombu import Connection
from kombu.transport import virtual
from oauth2_provider import oauth2_backends
from oauth2_provider import urls as toolkit
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from exulu_platform import file_broker


def parameters(function):
    return list(inspect.signature(function).parameters)


def test_uvicorn_sends_stop_signals_to_handle_exit():
    """serving/server.py must hear of a stop at once. The lifespan event comes only after all streams have closed."""
    heard = []

    class Server(uvicorn.Server):
        def handle_exit(self, sig, frame):
            heard.append(sig)

    with Server(uvicorn.Config(None, log_config=None)).capture_signals():
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGINT)

    assert heard == [signal.SIGTERM, signal.SIGINT]


def test_uvicorn_stops_by_should_exit_and_force_exit():
    """serving/server.py sets these two itself, because uvicorn has no method that stops a server."""
    server = uvicorn.Server(uvicorn.Config(None, log_config=None))

    server.handle_exit(signal.SIGINT, None)
    assert (server.should_exit, server.force_exit) == (True, False)
    server.handle_exit(signal.SIGINT, None)
    assert (server.should_exit, server.force_exit) == (True, True)


def test_uvicorns_protocol_shows_whether_a_request_is_under_way():
    """serving/protocol.py reads `cycle` to find a request's head. The public way, `http="h11"`, parses in Python."""
    seen = []

    class Protocol(HttpToolsProtocol):
        def data_received(self, data):
            seen.append(self.cycle and self.cycle.response_complete)
            super().data_received(data)

    async def application(scope, receive, send):
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    async def ask_twice(listener):
        server = uvicorn.Server(uvicorn.Config(application, http=Protocol, ws="none", lifespan="off", log_config=None))
        serving = asyncio.create_task(server.serve([listener]))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        for _ in range(2):
            writer.write(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n")
            await reader.readuntil(b"\r\n\r\n")
        writer.close()
        server.should_exit = True
        await serving

    with socket.create_server(("127.0.0.1", 0)) as listener:
        asyncio.run(asyncio.wait_for(ask_twice(listener), 60))

    assert seen == [None, True]


@pytest.mark.parametrize("method", ["_put", "_get", "_size", "_purge"])
def test_kombus_virtual_channel_has_the_methods_that_a_transport_overrides(method):
    """file_broker.py is a transport of our own, because Kombu's filesystem transport loses messages."""
    assert parameters(getattr(file_broker.Channel, method))[:2] == parameters(getattr(virtual.Channel, method))[:2]


def test_kombu_drives_a_transport_through_the_members_that_we_override(tmp_path):
    """file_broker.py also shortens `drain_events`, and empties `default_connection_params`."""
    assert parameters(virtual.Transport.drain_events) == ["self", "connection", "timeout"]
    assert isinstance(virtual.Transport.default_connection_params, property)

    with (
        Connection(transport=file_broker.Transport, transport_options={"folder": tmp_path}) as connection,
        connection.SimpleQueue("jobs") as queue,
    ):
        queue.put("hello")
        assert queue.qsize() == 1
        assert queue.get(timeout=60).payload == "hello"


def test_celerys_worker_takes_the_options_of_its_command_line():
    """The `worker` command builds a `Worker` itself, because `app.worker_main` drops the exit code."""
    from celery.bin.worker import worker as command

    options = {option.name for option in command.params}
    assert {"hostname", "concurrency", "queues", "without_gossip", "without_heartbeat", "without_mingle"} <= options
    with Celery(set_as_current=False, fixups=[]) as app:
        assert "pool_cls" in parameters(app.Worker.setup_defaults)
        assert "quiet" in parameters(app.Worker.on_before_init)
        assert app.Worker.exitcode is None


def test_djangos_postgresql_backend_has_the_members_that_we_extend():
    """postgresql/base.py replaces dead pooled connections. Django documents subclassing, but not these members."""
    assert parameters(postgresql.DatabaseWrapper.get_new_connection) == ["self", "conn_params"]
    assert callable(postgresql.DatabaseWrapper.ensure_connection)
    assert isinstance(postgresql.DatabaseWrapper.pool, property)


def test_djangos_file_locks_exclude_each_other(tmp_path):
    """data_folder.py uses `django.core.files.locks`, because the standard library has no portable file lock."""
    with (tmp_path / "lock").open("a") as first, (tmp_path / "lock").open("a") as second:
        assert locks.lock(first, locks.LOCK_EX)
        assert not locks.lock(second, locks.LOCK_EX | locks.LOCK_NB)


def test_the_oauth_toolkit_lists_its_urls_in_groups():
    """urls.py picks from these lists, because including them all would let any user register an application."""
    assert {"authorize", "token", "revoke-token"} <= {url.name for url in toolkit.base_urlpatterns}
    assert toolkit.dcr_urlpatterns
    assert toolkit.metadata_urlpatterns


def test_the_oauth_toolkit_verifies_a_request_for_a_plain_view(rf):
    """demo/views.py answers 401 to a token without the calendar's scope. The toolkit's decorators answer 403."""
    is_valid, _ = oauth2_backends.get_oauthlib_core().verify_request(rf.get("/"), scopes=[])

    assert is_valid is False
