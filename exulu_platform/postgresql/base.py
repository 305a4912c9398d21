import os
import select
import threading
import weakref
from collections.abc import Callable
from typing import Any

import psycopg
from django.db import InternalError, OperationalError
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool

from tools_app.runtime import database

_LEFT_ON_THE_SESSION = """
    SELECT pg_my_temp_schema() <> 0
        OR EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())
"""

_thread = threading.local()


class _UnpooledConnections:
    """Closes a thread's connections when it ends. Django would leave that to the garbage collector."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._connections: list[Any] = []

    def add(self, connection: Any) -> None:
        self._connections = [each for each in self._connections if not each.closed]
        self._connections.append(connection)

    def __del__(self) -> None:
        if os.getpid() == self._pid:  # A forked process drops the data too, and must leave its parent's sessions alone.
            for connection in self._connections:
                connection.close()


class DatabaseWrapper(base.DatabaseWrapper):
    """Extends Django's pooled backend in four ways.

    Tools get their connections from a second pool, so that the platform's own statements never wait behind theirs.

    A thread that we don't know, such as one that a tool starts, would never give a pooled connection back. It gets an
    unpooled one, which is closed when the thread ends.

    The first request after a database restart succeeds. `CONN_HEALTH_CHECKS` finds dead connections one at a time and
    doubles a pause between them, so with that alone it would run out of time on a pool of five or more.

    After a failover, the connections to the server that has become read-only are closed.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cursors: weakref.WeakSet[Any] = weakref.WeakSet()
        self._may_use_pool = True  # It is decided anew for each connection.
        self.execute_wrappers.append(self._leave_if_read_only)

    @property
    def pool(self) -> Any:
        if not self._may_use_pool:
            return None
        if database.for_tools.get() and super().pool:
            return self._for_tools.pool
        return super().pool

    @property
    def _for_tools(self) -> Any:
        """Django keeps one pool for each alias. This wrapper never connects, and is only there to name the second."""
        return base.DatabaseWrapper(self.settings_dict, f"{self.alias} for tools")

    def close_pool(self) -> None:
        if super().pool:
            self._for_tools.close_pool()
        super().close_pool()

    def reconnect(self) -> None:
        """Replace every pooled connection, each as soon as it is free. The address may lead to another server now."""
        if super().pool:
            super().pool.drain()
            self._for_tools.pool.drain()

    def _leave_if_read_only(self, execute: Callable[..., Any], *statement: Any) -> Any:
        try:
            return execute(*statement)
        except InternalError as error:
            # A hosted database turns read-only when its disk is full, and so does a demoted primary.
            if not isinstance(error.__cause__, psycopg.errors.ReadOnlySqlTransaction):
                raise
            self.reconnect()
            if database.for_tools.get():
                raise
            raise OperationalError(*error.args) from error  # The platform takes this to mean "try again later".

    def create_cursor(self, name: Any = None) -> Any:
        cursor = super().create_cursor(name)
        self._cursors.add(cursor)
        return cursor

    def is_unused(self) -> bool:
        """Whether the connection can go back to the pool without its user losing a cursor, a lock or a table."""
        if not self.autocommit or any(not cursor.closed for cursor in self._cursors):
            return False
        try:
            return not self.connection.execute(_LEFT_ON_THE_SESSION).fetchone()[0]
        except psycopg.Error:
            return True  # It is broken, so there is nothing to lose.

    def preparing_cursor(self) -> Any:
        """Returns a cursor that uses prepared statements, for the queries that every call makes.

        Django's usual cursor binds parameters on the client, so it never prepares a statement.
        """
        self.ensure_connection()
        connection = self.connection
        usual = connection.cursor_factory
        connection.cursor_factory = psycopg.Cursor
        try:
            return self.cursor()
        finally:
            connection.cursor_factory = usual

    def ensure_connection(self) -> None:
        # An executor's thread lives long, and no request's end replaces a connection that it has lost.
        if not self._may_use_pool and self.connection and self.connection.broken and self.autocommit:
            self.close()
        super().ensure_connection()

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        self._may_use_pool = database.will_be_given_back()
        connection = super().get_new_connection(conn_params)
        if not self._may_use_pool:
            if not hasattr(_thread, "connections"):
                _thread.connections = _UnpooledConnections()
            _thread.connections.add(connection)
        if not self.pool or not _may_be_dead(connection):
            return connection
        try:
            ConnectionPool.check_connection(connection)
        except psycopg.OperationalError:
            self.pool.putconn(connection)
            self.pool.check()
            return super().get_new_connection(conn_params)
        return connection


def _may_be_dead(connection: Any) -> bool:
    """An idle socket becomes readable when its server stops. Looking at it costs no round trip."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))
