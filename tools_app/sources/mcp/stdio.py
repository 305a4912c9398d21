"""MCP over a child process's standard streams. Each of the three has a thread."""

import atexit
import contextlib
import logging
import os
import queue
import signal
import subprocess
import time
from pathlib import Path
from typing import IO

from django.core.exceptions import ImproperlyConfigured
from mcp.client.stdio import get_default_environment

from tools_app.definition import config
from tools_app.definition.errors import ToolError
from tools_app.definition.file import CHUNK_BYTES, Spool
from tools_app.runtime import http, masking, threads
from tools_app.runtime.process import start_thread
from tools_app.sources import programs
from tools_app.sources.base import Endpoint, OutcomeUnknown, SourceUnavailable, quoted
from tools_app.sources.mcp import messages
from tools_app.sources.mcp.channel import Channel
from tools_app.sources.mcp.connection import ConnectionEnded
from tools_app.sources.mcp.messages import Caller, Message, Reply

logger = logging.getLogger(__name__)

EXIT_SECONDS = 2
RECOVERY_SECONDS = 30  # How long a program may be silent after a call of it was given up.
MAX_STRAY_LINES = 10_000  # Many programs print a few lines that aren't MCP. One that goes on for ever is ended.
MAX_LOGGED_LINES = 1000

_groups: set[int] = set()


class Stdio(Channel):
    def __init__(self, endpoint: Endpoint, secret: str | None) -> None:
        super().__init__(endpoint, secret)
        self.program = _allowed(endpoint)
        self._child: subprocess.Popen[bytes] | None = None
        self._unwritten: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._why_ended = "has ended. The server's log has what it printed"

    def start(self, caller: Caller) -> Reply:
        child = self._child = _start(self.endpoint.server, self.program, caller.secret)
        _groups.add(child.pid)
        stdin, stdout, stderr = child.stdin, child.stdout, child.stderr
        assert stdin
        assert stdout
        assert stderr
        mask = masking.Mask([caller.secret or "", *self.program.env.values(), *self.program.secrets])
        start_thread("stdin", lambda: self._write(stdin))
        start_thread("stdout", lambda: self._read(stdout))
        start_thread("stderr", lambda: _log(self.endpoint.server, stderr, mask))
        try:
            return self.greet(caller)
        except (ConnectionEnded, OutcomeUnknown):
            if self.is_open:
                raise
            problem = f"did not start: its program {self._why_ended}"
            raise SourceUnavailable(f"The source {self.endpoint.source} {problem}.") from None

    def _deliver(self, message: Message, caller: Caller, exchange: http.Exchange) -> None:
        exchange.leave()
        self._unwritten.put(messages.encoded(message) + b"\n")

    def _give_up(self, request_id: object, secret: str | None) -> None:
        """A program that does one thing at a time may never finish the call, and would hold up all that follow."""
        super()._give_up(request_id, secret)
        caller = Caller.apart(self.endpoint, secret, seconds=RECOVERY_SECONDS)
        if not self.probe(caller):
            self.is_stuck = True
        caller.memory.release()

    def _loss(self) -> ToolError:
        return OutcomeUnknown(f"The source {self.endpoint.source} did not answer: its program {self._why_ended}.")

    def _write(self, stdin: IO[bytes]) -> None:
        with contextlib.suppress(OSError), stdin:
            for line in iter(self._unwritten.get, b""):
                stdin.write(line)
                stdin.flush()

    def _read(self, stdout: IO[bytes]) -> None:
        limit, stray = messages.max_reply_bytes(), 0
        try:
            while stray <= MAX_STRAY_LINES:
                line = _line(stdout, limit)
                if line.size > limit:
                    self._why_ended = f"printed a line that is over the limit of {limit:,} bytes"
                if not 0 < line.size <= limit:
                    return
                stray += 1
                if self._hand_out(line):
                    stray = 0
            self._why_ended = "went on printing something other than MCP"
        except http.Failed:
            return  # It was closed while a large reply waited for its turn.
        finally:
            self.close()
            stdout.close()

    def _stop(self) -> None:
        self._unwritten.put(b"")  # The protocol's way is to close its input.
        threads.in_background(self._end_the_child)

    def _end_the_child(self) -> None:
        child = self._child
        if child:
            for sign in signal.SIGTERM, signal.SIGKILL:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(EXIT_SECONDS)
                _signal(child.pid, sign)
            _groups.discard(child.pid)
            child.wait()
        self.ended.set()


def _allowed(endpoint: Endpoint) -> programs.Program:
    try:
        return programs.allowed()[endpoint.server]
    except KeyError:
        problem = f"needs the program {endpoint.server} in EXULU_MCP_SERVERS"
    except ImproperlyConfigured as error:
        logger.error("%s", error)
        problem = "can't start, because the file in EXULU_MCP_SERVERS is wrong"
    raise SourceUnavailable(f"The source {endpoint.source} {problem}.")


def _start(name: str, program: programs.Program, secret: str | None) -> subprocess.Popen[bytes]:
    own = {key: value.replace(programs.KEY, secret or "") for key, value in program.env.items()}
    try:
        return subprocess.Popen(
            [program.command, *program.args],
            env=get_default_environment() | own,  # Our own settings hold secrets, so it gets little more than PATH.
            cwd=Path(config.current().mcp_servers).parent / (program.cwd or ""),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # So that its own children can be ended with it.
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "its settings hold a character that can't be passed on"
        raise SourceUnavailable(f"The program {name} could not be started: {cause}.") from None


def _line(stream: IO[bytes], max_bytes: int) -> Spool:
    line = Spool()
    while line.size <= max_bytes:
        piece = stream.readline(CHUNK_BYTES)
        line.write(piece)
        if not piece or piece.endswith(b"\n"):
            break
    return line


def _log(name: str, stderr: IO[bytes], mask: masking.Mask) -> None:
    with stderr:
        for _ in range(MAX_LOGGED_LINES):
            line = stderr.readline(CHUNK_BYTES)
            if not line or len(line) == CHUNK_BYTES:  # The rest of such a line might begin inside a secret.
                break
            logger.info("The program %s says: %s", name, quoted(mask(line.decode(errors="replace")), 2000))
        while stderr.read(2**16):  # The rest is thrown away, slowly enough to cost us nothing.
            time.sleep(0.01)


def _signal(group: int, sign: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, sign)


@atexit.register
def _end_all() -> None:
    for group in _groups.copy():
        _signal(group, signal.SIGTERM)


os.register_at_fork(after_in_child=_groups.clear)
