"""What chat adds to a model's first token, and what conversations cost when they stream, are long, or wait."""

import asyncio
import json
import statistics
import threading
import time
import uuid
from collections.abc import AsyncIterator
from typing import Any

import httpx2
import psycopg

from benchmarks import statements
from benchmarks.figures import Figure, expect
from benchmarks.stage import Stage, production
from tests.support.model import Model, Pause, Use

TURNS, OPEN_CHATS, DATABASE_POOL = 100, 100, 8
WORDS, WORD_SECONDS = 500, 0.02
SHORT, LONG, SAMPLES = 10, 1000, 21
WAITING = 1000
SENTENCE = "Where is the parcel that I ordered last week, and when will it be here? "


async def measure() -> AsyncIterator[Figure]:
    with production(EXULU_DB_POOL_SIZE=DATABASE_POOL) as stage, Model() as model:
        model_settings = {"provider": "openai-compatible", "name": "scripted", "base_url": model.url}
        stage.deployment.apply(json.dumps({"agents": {"support": {"model": model_settings}}}))
        async with httpx2.AsyncClient(
            base_url=f"{stage.web.url}/api/v1/agents/support",
            headers={"Authorization": f"Bearer {stage.token}"},
            limits=httpx2.Limits(max_connections=None),
            timeout=120,
            trust_env=False,
        ) as http:
            yield Figure("a process's first chat, which imports the SDKs", await _chat(http, "first"), "ms")
            through, direct = [], []
            for turn in range(TURNS):
                through.append(await _chat(http, f"turn {turn}"))
                direct.append(await _first_token(http, f"{model.url}/chat/completions", model.requests[-1], "turn"))
            added = statistics.median(through) - statistics.median(direct)
            yield Figure("chat adds to the model's first token, median", added, "ms", at_most=50)
            for part in _streaming, _long_conversations, _hold, _waiting:
                for figure in await part(stage, model, http):
                    yield figure


async def _streaming(stage: Stage, model: Model, http: httpx2.AsyncClient) -> list[Figure]:
    """Counts every write in PostgreSQL's log while the model says fifty words a second."""
    postgres, pauses = stage.deployment.postgres, [Pause() for _ in range(WORDS)]
    assert postgres
    model.script = [["streamed", *(part for pause in pauses for part in (pause, " word"))]]
    statements.log(stage, "mod")
    before = len(postgres.log)
    turn = asyncio.create_task(_chat(http, "streamed"))
    while model.script:  # noqa: ASYNC110 - the model's thread empties it
        await asyncio.sleep(0.005)
    start, started = len(postgres.log), time.perf_counter()
    for pause in pauses:
        await asyncio.sleep(WORD_SECONDS)
        pause.go_on.set()
    writes, seconds = len(statements.verbs(postgres.log[start:])), time.perf_counter() - started
    await turn
    in_all = len(statements.verbs(postgres.log[before:]))
    statements.log(stage, "none")
    return [
        Figure("a streaming turn: writes a second", writes / seconds, at_least=1, at_most=5),
        Figure("a streaming turn: writes to begin and end it", in_all - writes),
    ]


async def _long_conversations(stage: Stage, model: Model, http: httpx2.AsyncClient) -> list[Figure]:
    figures = []
    for name, sends_history in ("the new message alone", False), ("the whole history", True):
        costs: dict[int, list[float]] = {SHORT: [], LONG: []}
        for _ in range(SAMPLES):
            for length, samples in costs.items():
                samples.append(await _cost_of_a_message(model, http, length, sends_history=sends_history))
        short, long = (statistics.median(samples) for samples in costs.values())
        figures += [
            Figure(f"sending {name}: after {SHORT} messages", short, "ms"),
            Figure(f"sending {name}: after {LONG:,} messages", long, "ms"),
            Figure(f"sending {name}: ratio", long / short, at_most=2),
        ]
    return figures


async def _cost_of_a_message(model: Model, http: httpx2.AsyncClient, length: int, *, sends_history: bool) -> float:
    """Milliseconds to the end of the reply, less those that the model takes when it is sent the same request directly.

    So building the model's request counts as ours. Each sample has a conversation of its own, made from a history.
    """
    key = uuid.uuid4().hex
    history = [_message(("user", "assistant")[number % 2], SENTENCE) for number in range(length - 1)]
    await _whole_reply(http, "/chat", {"id": key, "messages": history})
    stored = (await http.get(f"/chat/{key}")).json()["messages"]
    expect(len(stored), length)
    messages = [_message("user", SENTENCE)]
    if sends_history:
        messages = stored + messages
    through = await _whole_reply(http, "/chat", {"id": key, "messages": messages})
    return through - await _whole_reply(http, f"{model.url}/chat/completions", model.requests.pop())


def _message(role: str, text: str) -> dict[str, Any]:
    return {"id": uuid.uuid4().hex, "role": role, "parts": [{"type": "text", "text": text}]}


async def _whole_reply(http: httpx2.AsyncClient, url: str, body: object) -> float:
    request = http.build_request("POST", url, json=body)
    started = time.perf_counter()
    reply = await http.send(request)
    seconds = time.perf_counter() - started
    expect((reply.status_code, SENTENCE in reply.text), (200, True))
    return 1000 * seconds


async def _waiting(stage: Stage, model: Model, http: httpx2.AsyncClient) -> list[Figure]:
    """Each conversation has a call that waits for approval. The first few start the threads that any call needs."""

    async def begin(count: int) -> None:
        for _ in range(count):
            model.script = [Use("gated", {"text": uuid.uuid4().hex})]
            body = {"id": uuid.uuid4().hex, "messages": [_message("user", SENTENCE)]}
            expect("tool-approval-request" in (await http.post("/chat", json=body)).text, True)

    await begin(SAMPLES)
    idle = stage.usage()
    await begin(WAITING)
    busy = min((stage.usage() for _ in range(20)), key=lambda usage: usage.threads)
    with psycopg.connect(str(stage.deployment.env["DATABASE_URL"])) as database:
        waiting = database.execute("SELECT 1 FROM tools_app_conversation WHERE status = 'waiting'").rowcount
    expect(waiting, SAMPLES + WAITING)
    name = f"{WAITING:,} waiting conversations"
    return [
        Figure(f"{name}: threads above idle", busy.threads - idle.threads, at_most=0),
        Figure(f"{name}: memory above idle", busy.megabytes - idle.megabytes, "MB"),
    ]


async def _hold(stage: Stage, model: Model, http: httpx2.AsyncClient) -> list[Figure]:
    go_on, idle = threading.Event(), stage.usage()
    model.script = [lambda request: go_on.wait(120) and request["messages"][-1]["content"]] * OPEN_CHATS
    async with asyncio.TaskGroup() as chats:
        for number in range(OPEN_CHATS):
            chats.create_task(_chat(http, f"chat {number}"))
        while model.script:  # noqa: ASYNC110 - the model's threads empty it
            await asyncio.sleep(0.05)
        busy, in_use = stage.usage(), _connections_in_use(stage)
        # Had each chat kept one of the pool's connections, neither they nor this call could have got so far.
        async with stage.connect() as connection:
            expect((await connection.execute("echo", {"text": "meanwhile"}))["result"], "meanwhile")
        go_on.set()
    name = f"{OPEN_CHATS} open chats"
    return [
        Figure(f"{name}: database connections in use", in_use, at_most=0),
        Figure(
            f"{name}: connections open, with a pool of {DATABASE_POOL}", busy.connections, at_most=DATABASE_POOL + 2
        ),
        Figure(f"{name}: threads above idle", busy.threads - idle.threads, at_most=50),
        Figure(f"{name}: memory above idle", busy.megabytes - idle.megabytes, "MB"),
    ]


def _connections_in_use(stage: Stage) -> int:
    """The least of a few looks, since the sweeper comes by now and then."""
    query = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND state <> 'idle'"
    with psycopg.connect(str(stage.deployment.env["DATABASE_URL"]), autocommit=True) as database:
        return min(database.execute(f"{query} AND pid <> pg_backend_pid()").rowcount for _ in range(20))


async def _chat(http: httpx2.AsyncClient, text: str) -> float:
    body = {"id": text, "messages": [{"role": "user", "parts": [{"type": "text", "text": text}]}]}
    return await _first_token(http, "/chat", body, text)


async def _first_token(http: httpx2.AsyncClient, url: str, body: object, text: str) -> float:
    """Milliseconds until `text` arrives. The scripted model repeats what it is told."""
    started = time.perf_counter()
    async with http.stream("POST", url, json=body) as reply:
        arrivals = [time.perf_counter() async for line in reply.aiter_lines() if text in line]
    expect((reply.status_code, len(arrivals)), (200, 1))
    return 1000 * (arrivals[0] - started)
