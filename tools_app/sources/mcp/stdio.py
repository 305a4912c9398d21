"""MCP over a child process's standard streams.

The SDK's own transport reads a line of any length, and gives the child's errors to our terminal with secrets in clear.
"""

import asyncio
import atexit
import contextlib
import logging
import os
import signal
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from tools_app.definition import config
from tools_app.runtime import masking
from tools_app.sources import programs
from tools_app.sources.base import SourceUnavailable, quoted
from tools_app.sources.mcp import http_client, surrogates

logger = logging.getLogger(__name__)

EXIT_SECONDS = 2
MAX_STRAY_LINES = 10_000  # Many programs print a few lines that aren't MCP. One that goes on for ever is ended.
MAX_LOGGED_LINES = 1000

_groups: set[int] = set()


@contextlib.asynccontextmanager
async def connect(
    name: str, program: programs.Program, secret: str | None, on_end: Callable[[str], None]
) -> AsyncIterator[Any]:
    """A transport for the SDK. `on_end` is told why, as soon as the child can no longer answer."""
    child = await _start(name, program, secret)
    _groups.add(child.pid)
    to_us, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    outgoing, to_child = anyio.create_memory_object_stream[SessionMessage](0)
    mask = masking.Mask([secret or "", *program.env.values(), *program.secrets])
    tasks = [_read(child, to_us, on_end), _write(child, to_child), _log(name, child, mask)]
    running = [asyncio.create_task(each) for each in tasks]
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        with anyio.CancelScope(shield=True):
            try:
                await _stop(child)
            finally:
                for task in running:
                    task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            with anyio.move_on_after(EXIT_SECONDS):
                await child.communicate()  # A pipe is closed only once it has been read to its end.


async def _start(name: str, program: programs.Program, secret: str | None) -> asyncio.subprocess.Process:
    own = {key: value.replace(programs.KEY, secret or "") for key, value in program.env.items()}
    try:
        return await asyncio.create_subprocess_exec(
            program.command,
            *program.args,
            env=get_default_environment() | own,  # Our own settings hold secrets, so it gets little more than PATH.
            cwd=Path(config.current().mcp_servers).parent / (program.cwd or ""),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            limit=http_client.max_reply_bytes(),
            start_new_session=True,  # So that its own children can be ended with it.
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "its settings hold a character that can't be passed on"
        raise SourceUnavailable(f"The program {name} could not be started: {cause}.") from None


async def _read(
    child: asyncio.subprocess.Process,
    to_us: MemoryObjectSendStream[SessionMessage | Exception],
    on_end: Callable[[str], None],
) -> None:
    assert child.stdout
    why, stray = "has ended. The server's log has what it printed", 0
    with to_us:
        try:
            while stray <= MAX_STRAY_LINES:
                line = await child.stdout.readline()
                if not line:
                    break
                try:
                    message = types.jsonrpc_message_adapter.validate_json(surrogates.mended(line), by_name=False)
                except ValueError:
                    stray += 1
                    await asyncio.sleep(0)
                else:
                    stray = 0
                    await to_us.send(SessionMessage(message))
            if stray > MAX_STRAY_LINES:
                why = "went on printing something other than MCP"
        except ValueError:
            why = f"printed a line that is over the limit of {http_client.max_reply_bytes():,} bytes"
        finally:
            on_end(why)


async def _write(child: asyncio.subprocess.Process, to_child: MemoryObjectReceiveStream[SessionMessage]) -> None:
    assert child.stdin
    with to_child:
        async for each in to_child:
            child.stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await child.stdin.drain()


async def _log(name: str, child: asyncio.subprocess.Process, mask: masking.Mask) -> None:
    assert child.stderr
    with contextlib.suppress(ValueError):  # A line is over the limit.
        for _ in range(MAX_LOGGED_LINES):
            line = await child.stderr.readline()
            if not line:
                return
            logger.info("The program %s says: %s", name, quoted(mask(line[:100_000].decode(errors="replace")), 2000))
    while not child.stderr.at_eof():  # The rest is thrown away, slowly enough to cost us nothing.
        await child.stderr.read(2**16)
        await asyncio.sleep(0.01)


async def _stop(child: asyncio.subprocess.Process) -> None:
    """The protocol's way is to close its input. Whatever is left after that is ended."""
    assert child.stdin
    child.stdin.close()
    try:
        await _exit_of(child)
        _signal(child.pid, signal.SIGTERM)
        await _exit_of(child)
    finally:
        _signal(child.pid, signal.SIGKILL)
        _groups.discard(child.pid)
    await _exit_of(child)


async def _exit_of(child: asyncio.subprocess.Process) -> None:
    with anyio.move_on_after(EXIT_SECONDS):
        await child.wait()


def _signal(group: int, sign: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, sign)


@atexit.register
def _end_all() -> None:
    for group in _groups.copy():
        _signal(group, signal.SIGTERM)


os.register_at_fork(after_in_child=_groups.clear)
