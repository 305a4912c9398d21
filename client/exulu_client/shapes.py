"""What the platform answers. A server may be newer, so statuses are plain text and unknown fields are kept."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Shape(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class Agent(Shape):
    id: str
    name: str
    description: str


class Tool(Shape):
    id: str
    """The name to call it by, which is its alias if it has one."""
    tool_id: str | None = None
    name: str
    description: str
    type: str
    category: str
    input_schema: dict[str, Any]
    approval: str
    needs_approval: bool
    background: bool


class File(Shape):
    id: str
    name: str
    media_type: str
    size: int
    url: str


class WantedKey(Shape):
    label: str
    help_url: str | None = None
    rejected: bool | None = None


class Approvals(Shape):
    given: int
    needed: int


class Action(Shape):
    """What a waiting call needs from a person: an `approval`, or an `authorization` at another service."""

    type: str
    url: str | None = None
    expires_at: datetime | None = None
    approver: str | None = None
    can_decide: bool = False
    can_remember: bool = False
    reasons: list[str] = []
    """Why rules hold the call."""
    approvals: Approvals | None = None
    provider: str | None = None
    key: WantedKey | None = None
    call: str | None = None
    """If the call is paused for a nested call, the id of that one. It is the one to show and to decide."""


class Decision(Shape):
    by: str | None
    at: datetime
    reason: str | None
    approved: bool
    basis: str


class CallError(Shape):
    code: str
    message: str


class SourceReply(Shape):
    """What an imported tool's source answered besides the result. The headers' names are in lower case."""

    status: int
    headers: dict[str, str]
    cut: bool = False
    left_out: list[str] | None = None


class Result(Shape):
    result: str | None = None
    job: str | None = None
    items: list[dict[str, Any]] | None = None


class Progress(Result):
    """A progress event. Pass its `number` as `after` to resume the stream behind it."""

    number: int
    files: list[File] = []


class Call(Result):
    id: str
    agent: str
    tool: str
    status: str
    inputs: dict[str, Any]
    model_output: str
    """The text to hand to a model, in every status."""
    user: str | None = None
    external_user_id: str | None = None
    fixed_inputs: list[str] = []
    edits: int = 0
    """How often approvers have corrected its inputs."""
    original_inputs: dict[str, Any] | None = None
    rules: list[str] = []
    truncated: bool = False
    items_truncated: bool = False
    files: list[File] = []
    progress: Result | None = None
    progress_truncated: bool = False
    error: CallError | None = None
    action: Action | None = None
    decision: Decision | None = None
    decisions: list[Decision] = []
    source_reply: SourceReply | None = None
    conversation: str | None = None
    idempotency_key: str | None = None
    parent: str | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def is_final(self) -> bool:
        """Whether the call has ended. This goes by `finished_at`, so it holds for statuses that are added later."""
        return self.finished_at is not None


class Connection(Shape):
    provider: str
    scopes: list[str]
    expires_at: datetime | None = None
    created_at: datetime


class Connected(Shape):
    provider: str
    calls: list[str]
    """The ids of the calls that waited for this connection, and now go on."""
    missing_scopes: list[str] = []


class User(Shape):
    id: str
    name: str
    email: str
    groups: list[str]


class UserToken(Shape):
    access_token: str = Field(repr=False)
    expires_in: int
    scope: str


class Erasure(Shape):
    found: bool
    """False if nothing was stored for that id, as after an earlier erasure."""
    calls: int
    """How many calls were emptied."""
    notes: list[str]
    """What is left for somebody to do, such as a token that wasn't revoked."""


class FieldProblem(Shape):
    field: str
    message: str
