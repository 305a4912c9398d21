from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from asgiref.sync import sync_to_async
from django.utils.functional import cached_property  # That of functools has one lock for all instances.

from tools_app.definition.errors import ToolError
from tools_app.definition.model import AgentModel
from tools_app.definition.oauth import OAuthToken

if TYPE_CHECKING:
    from tools_app.definition.results import Outcome, SourceReply
    from tools_app.definition.tool import ExuluTool
    from tools_app.runtime.masking import Mask


class Running(Protocol):
    """What a context needs of the run that it belongs to."""

    mask: Mask
    deadline: float  # By `time.monotonic`.
    source_reply: SourceReply | None
    may_be_sent_again: bool  # Its source has failed, and has certainly done nothing.

    @property
    def stopped(self) -> bool: ...

    @property
    def can_keep_files(self) -> bool: ...

    @property
    def needs_json(self) -> bool: ...

    def enqueue(self, tool: ExuluTool | str, inputs: object) -> str: ...

    def hide(self, secret: str) -> None: ...

    def masked(self, text: str) -> str: ...

    def redacted(self, text: str) -> str: ...

    def when_stopped(self, callback: Callable[[], None]) -> None: ...

    def when_done(self, callback: Callable[[], None]) -> None: ...


class Stepping(Protocol):
    """What a context needs in order to make steps."""

    def take(self, tool: ExuluTool | str, inputs: object) -> Outcome: ...

    async def atake(self, tool: ExuluTool | str, inputs: object) -> Outcome: ...


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """What a tool knows besides its inputs, such as `ctx.config["api_key"]` and `ctx.user`.

    `conversation`, `project` and `items` are labels that the client sent, and the platform doesn't check them. `items`
    holds the ids of records that the user has picked in the client, such as documents to search in.
    """

    config: Mapping[str, Any] = field(repr=False)
    agent: str
    call_id: str
    user: Any = None
    external_user_id: str | None = None
    conversation: str | None = None
    project: str | None = None
    items: list[str] | None = None
    oauth: OAuthToken | None = None
    user_key: str | None = field(default=None, repr=False)
    _identity: Mapping[str, str] = field(default_factory=dict, repr=False)  # For a source's headers.
    _run: Running | None = field(default=None, repr=False)
    _steps: Stepping | None = field(default=None, repr=False)
    _model: Callable[[], AgentModel | None] = field(default=lambda: None, repr=False)

    @cached_property
    def model(self) -> AgentModel | None:
        """The agent's model, with its key, or None if it has none. It is looked up on first use."""
        model = self._model()
        if model and model.api_key and self._run:
            self._run.hide(model.api_key)
        return model

    @property
    def cancelled(self) -> bool:
        """True once the call was cancelled or has timed out. A long loop should check it, and stop."""
        return self._run is not None and self._run.stopped

    def enqueue(self, tool: ExuluTool | str, inputs: object = None) -> str:
        """Start a tool as a job for the same user and agent, and return the job's id. It still asks for approval."""
        if self._run is None:
            raise ToolError("ctx.enqueue works only while the tool runs.")
        return self._run.enqueue(tool, inputs)

    async def aenqueue(self, tool: ExuluTool | str, inputs: object = None) -> str:
        """Like `enqueue`, but it doesn't hold up the event loop."""
        return await sync_to_async(self.enqueue)(tool, inputs)

    def step(self, tool: ExuluTool | str, inputs: object = None) -> Outcome:
        """Call a tool for the same user and agent, at most once. Gives its outcome, or raises `CallFailed`.

        If the step must wait, this function is left, and is later started again from the top. Each step that has been
        made then gives its recorded outcome.
        """
        return self._stepping().take(tool, inputs)

    async def astep(self, tool: ExuluTool | str, inputs: object = None) -> Outcome:
        """Like `step`, for async code."""
        return await self._stepping().atake(tool, inputs)

    def _stepping(self) -> Stepping:
        if self._steps is None:
            raise RuntimeError("Steps can be made only while a tool runs that is declared with resumable=True.")
        return self._steps
