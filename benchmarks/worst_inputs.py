"""What it costs a web process to refuse the worst inputs that fit in a request.

Some are far over the limits on values. Others stay just within them and have their fault at the very end, so that
everything before it must be checked.
"""

import json
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import httpx2
import psutil

from benchmarks.figures import Figure, expect
from benchmarks.stage import Stage, production
from tools_app.definition.plain_json import MAX_CONTAINERS, MAX_VALUES

BODY_BYTES = 4 * 2**20 - 1000
VALUES, CONTAINERS = MAX_VALUES - 100, MAX_CONTAINERS - 100
ROOM_BYTES = 2**30  # The process may grow by this much. It counts the stacks of threads, which are mostly unused.
LOAD, SIGN_IN = (f"/api/v1/agents/support/tools/{tool}/execute" for tool in ("load", "sign_in"))


def _many(member: str, count: int | None = None, last: str = '"x"') -> str:
    """A list that ends in a wrong member. Without a count it fills the body."""
    return f"[{f'{member},' * (count or BODY_BYTES // (len(member) + 1))}{last}]"


def _inputs(name: str, value: str) -> str:
    return f'{{"inputs":{{"{name}":{value}}}}}'


def _nested_unions(depth: int) -> str:
    return '[{"kind":"and","of":' * depth + '[{"kind":"or"}]' + "}]" * depth


def _requests() -> Iterator[tuple[str, str, str]]:
    """The name, path and body of each request."""
    keys = "{" + ",".join(f'"k{number}":"x"' for number in range(VALUES)) + "}"
    yield "4 MiB of empty rows", LOAD, _inputs("rows", _many("{}"))
    yield "2 million integers", LOAD, _inputs("numbers", _many("1"))
    yield "4 MiB of nested lists", LOAD, _inputs("table", _many("[" * 50 + "]" * 50))
    yield "4 MiB of short strings", LOAD, _inputs("numbers", _many('"ab"'))
    yield "Empty rows", LOAD, _inputs("rows", _many("{}", CONTAINERS))
    yield "Rows of defaults", LOAD, _inputs("sparse", _many("{}", CONTAINERS))
    yield "Too many defaults to show", LOAD, _inputs("sparse", _many("{}", CONTAINERS, last="{}"))
    yield "Whole rows", LOAD, _inputs("rows", _many('{"a":1,"b":2,"c":3,"d":"d","e":"e"}', VALUES // 6))
    yield "Integers", LOAD, _inputs("numbers", _many("1", VALUES))
    yield "Integers as strings", LOAD, _inputs("numbers", _many('"12"', VALUES))
    yield "Words for integers", LOAD, _inputs("numbers", _many('"x"', VALUES))
    yield "Huge integers", LOAD, _inputs("numbers", _many("9" * 4000))
    yield "Long decimals", LOAD, _inputs("amounts", _many("0.30000000000000004"))
    yield "Wrong values in a map", LOAD, _inputs("counts", keys)
    yield "Unknown inputs", LOAD, f'{{"inputs":{keys}}}'
    yield "Unknown fields of the body", LOAD, keys
    yield "Members of a union", LOAD, _inputs("mixed", _many('{"a":1,"b":2,"c":3,"d":"d"}', CONTAINERS))
    for depth in (9, 10, 11, 30):
        yield f"Unions nested {depth} deep", LOAD, _inputs("filters", _nested_unions(depth))
    yield "Inputs in a string", LOAD, json.dumps({"inputs": f'{{"rows":{_many("{}")}}}'})
    yield "Long lists in strings", LOAD, _inputs("table", _many(json.dumps(_many("1", 1000, last="1"))))
    yield "Empty rows in strings", LOAD, _inputs("rows", _many('"{}"', VALUES))
    yield "Secrets", SIGN_IN, _inputs("logins", _many('{"name":"a","password":"hunter2"}', CONTAINERS))
    yield "Rows that may hold secrets", SIGN_IN, _inputs("logins", _many('{"name":"a"}', CONTAINERS))
    yield "Wrong ids of items", LOAD, f'{{"items":{_many("1", VALUES)}}}'
    chat = '{"id":"a","messages":[{"role":"user","parts":%s}]}'
    yield "Parts of a chat", "/api/v1/agents/support/chat", chat % _many("{}", CONTAINERS)
    mcp = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"load","arguments":{"rows":%s}}}'
    yield "4 MiB of empty rows over MCP", "/mcp/support", mcp % _many("{}")


async def measure() -> AsyncIterator[Figure]:
    with production(EXULU_TOOL_MODULES="benchmarks.demanding_tools", EXULU_MCP="true") as stage:
        for path in {path for _, path, _ in _requests()}:
            await _refuse(stage, path, '{"unknown":1}')  # The first request to each door loads its code.
        process = stage.web.server()
        cap = process.memory_info().data + ROOM_BYTES
        process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        for name, path, body in _requests():
            _forget_peak(process)
            seconds, resident = sum(process.cpu_times()[:2]), process.memory_info().rss
            await _refuse(stage, path, body)
            yield Figure(f"{name}: CPU", 1000 * (sum(process.cpu_times()[:2]) - seconds), "ms", at_most=1500)
            yield Figure(f"{name}: memory", max(0, _peak_bytes(process) - resident) / 1e6, "MB", at_most=100)


async def _refuse(stage: Stage, path: str, body: str) -> None:
    async with httpx2.AsyncClient(trust_env=False, timeout=120) as client:
        headers = {"Authorization": f"Bearer {stage.token}", "Content-Type": "application/json"}
        reply = await client.post(f"http://127.0.0.1:{stage.web.port}{path}", content=body, headers=headers)
    expect((reply.status_code in (400, 413, 422), reply.text[:300]), (True, reply.text[:300]))


def _forget_peak(process: psutil.Process) -> None:
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")


def _peak_bytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])
