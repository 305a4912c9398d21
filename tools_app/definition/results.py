from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from pydantic import BaseModel, ConfigDict

from tools_app.definition.file import File


class Item(BaseModel):
    """A record that a tool found: an `id`, and any other fields."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str

    def __init__(self, id: object, **fields: Any) -> None:
        if not isinstance(id, str | int | None):
            id = str(id)
        super().__init__(id=id, **fields)


class SourceReply(TypedDict):
    """What a source answered besides the result. `cut` says that only the start of its text was read."""

    status: int
    headers: dict[str, str]
    cut: bool
    left_out: NotRequired[list[str]]  # In words, the parts that could not be passed on.


@dataclass(frozen=True)
class ToolResult:
    """What a tool returns or yields: text for the model, the id of a job that it started, records, and files."""

    result: str | None = None
    job: str | None = None
    items: list[Item] | None = None
    files: list[File] | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome(ToolResult):
    """A call as it stands, as `tool.execute()` returns it.

    Check `status` first. While the call waits for a person, `action` says what for, and there is no result yet.
    """

    call_id: str
    status: str
    action: dict[str, Any] | None = None
    error: dict[str, str] | None = None
    model_output: str = ""
    rules: list[str] = field(default_factory=list)  # The names of those that have applied.
    # The inputs that approvers have corrected. Each has an `input`, with its `old` and `new` value.
    corrections: list[dict[str, Any]] = field(default_factory=list)
    source_reply: SourceReply | None = None
