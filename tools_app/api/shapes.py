"""What the routes take and give. Requests are validated by these; replies are only described."""

import itertools
from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from tools_app.definition import plain_json
from tools_app.definition.dialects import DIALECTS

DEFAULT_WAIT = 30
MAX_WAIT = 60
MAX_USER_TOKEN_SECONDS = 3600
MAX_CHAT_PARTS = 20_000
MAX_UNKNOWN_NAMED = 20


def _plain(text: str) -> str:
    if not plain_json.is_plain(text):
        raise ValueError("it can't hold a NUL character or a lone surrogate")
    return text


MAX_HITS = 200

Text = Annotated[str, Field(max_length=255), AfterValidator(_plain)]
Ids = Annotated[list[Text], Field(fail_fast=True)]
Seconds = Annotated[
    float,
    Field(ge=0, allow_inf_nan=False, description=f"Seconds to wait for the call. More counts as {MAX_WAIT}."),
    AfterValidator(lambda seconds: min(seconds, MAX_WAIT)),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _with_few_unknown_fields(cls, sent: Any) -> Any:
        """pydantic would build an error for each unknown field, and the refusal names only the first few."""
        if not isinstance(sent, dict) or len(sent) <= MAX_UNKNOWN_NAMED:
            return sent
        return dict(itertools.islice(sent.items(), len(cls.model_fields) + MAX_UNKNOWN_NAMED))


class Execute(Body):
    inputs: Any = Field(None, description="An object, or a JSON string that holds one.")
    background: bool = Field(False, description="Run it as a job.")
    wait: Seconds | None = None
    conversation: Text | None = None
    project: Text | None = None
    items: Ids | None = None


class Decision(Body):
    reason: str | None = None
    remember: bool | None = Field(None, description="Approve this tool's further calls in the conversation, for 24 h.")
    changes: dict[str, Any] | None = Field(None, description="Approve with these values for inputs that are editable.")
    edits: int | None = Field(None, ge=0, description="To approve, the call's `edits` as you saw them, unless 0.")
    wait: Seconds | None = None


class Chat(BaseModel):
    id: Annotated[Text, Field(min_length=1)] = Field(description="The chat's id, which is its calls' conversation.")
    messages: list[dict[str, Any]] = Field(
        min_length=1, max_length=2000, fail_fast=True, description="The AI SDK's UI messages."
    )
    trigger: str | None = Field(None, description="`regenerate-message` cuts what comes after the last of `messages`.")
    message_id: Text | None = Field(None, alias="messageId", description="The message to edit, or that has answers.")
    last_seen: Text | None = Field(
        None, description="The id of the client's last message before it cut any. No later one of the user's is cut."
    )
    project: Text | None = None
    items: Ids | None = None

    @field_validator("id")
    @classmethod
    def _has_an_address(cls, key: str) -> str:
        if key.endswith(("/stop", "/stream")) or {".", ".."} & set(key.split("/")):
            raise ValueError("it can't end in /stop or /stream, or have . or .. between slashes")
        return key

    @field_validator("messages")
    @classmethod
    def _has_few_enough_parts(cls, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if sum(len(each["parts"]) for each in messages if isinstance(each.get("parts"), list)) > MAX_CHAT_PARTS:
            raise ValueError(f"together they may have {MAX_CHAT_PARTS:,} parts at most")
        return messages


class Confirmation(Body):
    code: Text


class Key(Body):
    key: str = Field(description="The user's own key. No route ever gives it back.")


def _address(text: str) -> str:
    try:
        if text:
            validate_email(text)
    except ValidationError:
        raise ValueError("it must be an email address") from None
    return text


class UserDetails(Body):
    name: Annotated[Text, Field(max_length=150)] = ""
    email: Annotated[Text, Field(max_length=254), AfterValidator(_address)] = Field(
        "", description="Only an address that you have verified, since a tool may take it for the user's identity."
    )
    groups: Ids = Field([], max_length=1000, description="The names of groups that the application itself is in.")


class UserTokenRequest(Body):
    agent: Text
    expires_in: int = Field(MAX_USER_TOKEN_SECONDS, ge=1, le=MAX_USER_TOKEN_SECONDS, description="In seconds.")


class WaitQuery(BaseModel):
    wait: Seconds = 0


class PageQuery(BaseModel):
    limit: int = Field(50, ge=1, le=200)
    cursor: Text | None = Field(None, description="Follow `next` instead of setting this.")


class CallsQuery(PageQuery):
    status: Text | None = Field(None, description="One status, or several with commas between.")
    conversation: Text | None = None
    idempotency_key: Text | None = None


class ConversationQuery(BaseModel):
    last: int | None = Field(None, ge=1, le=1_000_000, description="Give only this many of the latest messages.")


class ToolsQuery(BaseModel):
    q: Text | None = Field(None, description="What the tool should do, in plain words. The best matches come first.")
    limit: int = Field(10, ge=1, description=f"With `q`: how many tools to give. More than {MAX_HITS} are never given.")
    type: Text | None = None
    category: Text | None = None
    search: Text | None = Field(None, description="Words to find in the id, name or description.")
    dialect: Literal[*DIALECTS] | None = Field(None, description="Give the tools in that provider's shape.")  # type: ignore[valid-type]
    strict: bool = Field(False, description="With a dialect: its strict mode, for each tool that can have it.")


class Agent(BaseModel):
    id: str
    name: str
    description: str


class Tool(BaseModel):
    id: str = Field(description="The name to call it by, which is its alias if it has one on this agent.")
    tool_id: str = Field(description="Its real id, which its calls and rules have.")
    name: str
    description: str
    type: str
    category: str
    input_schema: dict[str, Any]
    approval: Literal["never", "user", "reviewer", "depends"]
    needs_approval: bool = Field(description="Whether a call may have to wait for approval.")
    background: bool


class ToolList(BaseModel):
    results: list[Tool] | list[dict[str, Any]] = Field(description="With a dialect, that provider's definitions.")
    next: None
    omitted: dict[str, str] | None = Field(None, description="Why a dialect can't express a tool, by the tool's id.")
    warnings: list[str] | None = Field(None, description="Why the dialect's provider would refuse the list as it is.")


class CallError(BaseModel):
    code: str
    message: str


class WantedKey(BaseModel):
    label: str
    help_url: str | None
    rejected: bool = Field(False, description="Whether the service has just rejected the user's key.")


class Approvals(BaseModel):
    given: int
    needed: int


class Action(BaseModel):
    type: Literal["approval", "authorization"]
    url: str | None
    expires_at: datetime
    approver: Literal["user", "reviewer"] | None = None
    can_decide: bool | None = None
    can_remember: bool | None = None
    reasons: list[str] | None = Field(None, description="Why rules hold the call.")
    approvals: Approvals | None = Field(None, description="Those of the `approver` who is asked now.")
    provider: str | None = None
    key: WantedKey | None = Field(None, description="If it waits for the user's own key, what to ask them for.")
    call: UUID | None = Field(None, description="The nested call that waits, if it is not this one. Decide on that.")


class CallDecision(BaseModel):
    by: str | None
    at: datetime
    reason: str | None
    approved: bool
    basis: str


class WholeResult(BaseModel):
    result: str | None
    job: str | None
    items: list[dict[str, Any]] | None


class File(BaseModel):
    id: UUID
    name: str
    media_type: str
    size: int
    url: str


class SourceReply(BaseModel):
    status: int
    headers: dict[str, str]
    cut: bool = Field(description="Whether only the start of the source's text was read.")
    left_out: list[str] = Field([], description="In words, the parts that could not be passed on.")


class Call(WholeResult):
    id: UUID
    agent: str
    tool: str
    user: str | None
    external_user_id: str | None
    status: str
    inputs: dict[str, Any]
    fixed_inputs: list[str] = Field(description="The names of those inputs that an administrator has fixed.")
    edits: int = Field(description="How often approvers have corrected its inputs.")
    original_inputs: dict[str, Any] | None = Field(description="Its inputs before the first correction.")
    rules: list[str] = Field(description="The names of the rules that have applied to it, watched ones too.")
    truncated: bool
    items_truncated: bool
    files: list[File]
    progress: WholeResult | None
    progress_truncated: bool
    error: CallError | None
    action: Action | None
    decision: CallDecision | None = Field(description="The last of `decisions`.")
    decisions: list[CallDecision]
    source_reply: SourceReply | None
    model_output: str
    conversation: str | None
    idempotency_key: str | None
    parent: UUID | None
    step: int | None = Field(description="Its place among the steps of its parent, from 1.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class CallEvent(BaseModel):
    """One event of the stream."""

    event: Literal["progress", "status"]
    id: str | None = Field(None, description="The number of a progress event.")
    data: str = Field(description="JSON: a WholeResult for progress, or the Call.")


class ConversationSummary(BaseModel):
    id: str
    title: str = Field(description="The start of its first message.")
    status: Literal["idle", "running", "waiting"] = Field(description="One that is `waiting` will go on by itself.")
    updated_at: datetime


class TokenUsage(BaseModel):
    input_tokens: int = Field(alias="inputTokens")
    output_tokens: int = Field(alias="outputTokens")
    total_tokens: int = Field(alias="totalTokens")


class MessageMetadata(BaseModel):
    """A user's message has only `createdAt`."""

    created_at: datetime = Field(alias="createdAt")
    status: Literal["queued", "running", "waiting", "done", "failed", "stopped"] | None = None
    usage: TokenUsage | None = None
    error: CallError | None = None
    notices: list[str] | None = Field(None, description="What the model could not be given, in words for the user.")


class Message(BaseModel):
    id: str
    role: Literal["user", "assistant"]
    metadata: MessageMetadata
    parts: list[dict[str, Any]]


class Conversation(ConversationSummary):
    messages: list[Message]


class RememberedApproval(BaseModel):
    id: int
    agent: str
    tool: str
    conversation: str
    expires_at: datetime


class Connection(BaseModel):
    provider: str
    scopes: list[str]
    expires_at: datetime | None
    created_at: datetime


class Confirmed(BaseModel):
    provider: str
    calls: list[UUID] = Field(description="The calls that now go on.")
    missing_scopes: list[str]


class Applying(Body):
    """An unknown parameter is refused, so that a mistyped `dry_run` applies nothing."""

    dry_run: bool = Field(False, description="Say what would change, and change nothing.")
    prune: bool = Field(False, description="Also delete what the manifest's sections don't list.")


class Applied(BaseModel):
    dry_run: bool
    changes: list[str] = Field(description="One line for each, which begins with +, ~ or -.")
    notes: list[str] = Field(description="What is left for an administrator to do or to know.")


class FieldProblem(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: str
    detail: str
    errors: list[FieldProblem] | None = None
    model_output: str


class User(BaseModel):
    id: str
    name: str
    email: str
    groups: list[str]


class UserToken(BaseModel):
    access_token: str
    token_type: Literal["Bearer"]
    expires_in: int = Field(description="In seconds.")
    scope: str = Field(
        description="Those of tools:read, tools:call and tools:approve that the application's token has."
    )


class Erasure(BaseModel):
    found: bool = Field(description="False if nothing is stored for that id, as after an earlier erasure.")
    calls: int = Field(description="How many calls were emptied.")
    notes: list[str] = Field(description="What is left for somebody to do, such as a token that wasn't revoked.")
