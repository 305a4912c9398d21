"""`AsyncClient`'s methods for sync code. `wire.py` says how they run without an event loop."""

import copy
import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx2

from exulu_client.client import AsyncClient
from exulu_client.tokens import ClientCredentials
from exulu_client.wire import BlockingWire, finish

P = ParamSpec("P")
T = TypeVar("T")


def _returning(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def blocking(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(method(self._core, *args, **kwargs))

    return blocking


def _yielding(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T]],
) -> Callable[Concatenate["Client", P], Generator[T]]:
    @functools.wraps(method)
    def blocking(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T]:
        items = method(self._core, *args, **kwargs)
        try:
            while True:
                yield finish(items.__anext__())
        except StopAsyncIteration:
            return
        finally:
            finish(items.aclose())

    return blocking


class Client:
    """A connection to one platform, which threads may share. It takes the same arguments as `AsyncClient`."""

    def __init__(
        self,
        url: str | None = None,
        token: str | ClientCredentials | None = None,
        *,
        timeout: float = 30,
        retries: int = 4,
        max_retry_after: float = 60,
        http: httpx2.Client | None = None,
    ) -> None:
        self._core = AsyncClient(
            url, token, timeout=timeout, retries=retries, max_retry_after=max_retry_after, http=BlockingWire(http)
        )

    def __repr__(self) -> str:
        return repr(self._core).removeprefix("Async")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def for_user(self, user: str) -> Self:
        """A client that acts for one of the application's own users. It shares this one's connections and token."""
        theirs = copy.copy(self)
        theirs._core = self._core.for_user(user)
        return theirs

    close = _returning(AsyncClient.close)
    agents = _yielding(AsyncClient.agents)
    tools = _returning(AsyncClient.tools)
    search = _returning(AsyncClient.search)
    execute = _returning(AsyncClient.execute)
    get = _returning(AsyncClient.get)
    calls = _yielding(AsyncClient.calls)
    wait = _returning(AsyncClient.wait)
    events = _yielding(AsyncClient.events)
    result = _returning(AsyncClient.result)
    approve = _returning(AsyncClient.approve)
    deny = _returning(AsyncClient.deny)
    cancel = _returning(AsyncClient.cancel)
    upload = _returning(AsyncClient.upload)
    files = _yielding(AsyncClient.files)
    chunks = _yielding(AsyncClient.chunks)
    download = _returning(AsyncClient.download)
    delete_file = _returning(AsyncClient.delete_file)
    connections = _yielding(AsyncClient.connections)
    set_key = _returning(AsyncClient.set_key)
    confirm_connection = _returning(AsyncClient.confirm_connection)
    disconnect = _returning(AsyncClient.disconnect)
    describe_user = _returning(AsyncClient.describe_user)
    user_token = _returning(AsyncClient.user_token)
    erase_user = _returning(AsyncClient.erase_user)
    chat = _returning(AsyncClient.chat)
    stream_chat = _yielding(AsyncClient.stream_chat)
    answer = _returning(AsyncClient.answer)
    retry = _returning(AsyncClient.retry)
    resume = _yielding(AsyncClient.resume)
    stop = _returning(AsyncClient.stop)
    wait_for_reply = _returning(AsyncClient.wait_for_reply)
    conversations = _yielding(AsyncClient.conversations)
    conversation = _returning(AsyncClient.conversation)
    delete_conversation = _returning(AsyncClient.delete_conversation)
