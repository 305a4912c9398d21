"""Errors, divided by who must act."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypedDict

from django.core.exceptions import ImproperlyConfigured


class DeclarationError(ImproperlyConfigured):
    """For the developer: a tool is declared wrongly."""

    def __init__(self, tool_id: object, problem: str) -> None:
        super().__init__(f"Tool {tool_id!r}: {problem}")


class ToolError(Exception):
    """Raise it in a tool to fail the call with a message that the caller and the model will read."""

    code: ClassVar[str] = "tool_error"


class CallFailed(Exception):
    """A direct execution ended without success. `code` is the call's error code, or its status if it has none."""

    source_reply: Mapping[str, Any] | None = None  # As in an `Outcome`.

    def __init__(self, *, call_id: str, status: str, code: str, message: str) -> None:
        super().__init__(message)
        self.call_id = call_id
        self.status = status
        self.code = code
        self.message = message


class StepFailed(CallFailed):
    """What `ctx.step` raises. If the tool lets it pass, its call fails as `step_failed`, with the `summary`."""

    summary = ""


class FieldError(TypedDict):
    field: str
    message: str


class Refusal(Exception):
    """The request was turned down, and nothing was run or changed."""

    status: ClassVar[int] = 400
    code = "malformed"

    def __init__(
        self,
        detail: str,
        *,
        code: str | None = None,
        errors: Sequence[FieldError] = (),
        retry_after: int | None = None,
        true_reason: str = "",
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.errors = list(errors)
        self.retry_after = retry_after
        # This is for administrators and developers. Callers see only `detail`.
        self.true_reason = true_reason or detail
        # These are for the log of refusals. `user` is set where a door doesn't yet know who asked.
        self.user: Any = None
        self.is_logged = False

    @property
    def model_output(self) -> str:
        advice = ""
        if self.retry_after:
            advice = f" Try again in {self.retry_after} s."
        return f"The request was refused, and nothing was run. {self.detail}{advice}"


class Unauthenticated(Refusal):
    status, code = 401, "unauthenticated"


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class RuleDenied(Refusal):
    status, code = 403, "rule_denied"

    @property
    def model_output(self) -> str:
        return f"{super().model_output} Tell the user, and do not try to get around the rule."


class NotFound(Refusal):
    status, code = 404, "not_found"


class Conflict(Refusal):
    status, code = 409, "conflict"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class InvalidInputs(Refusal):
    status, code = 422, "invalid_inputs"

    def __init__(self, errors: Sequence[FieldError]) -> None:
        super().__init__(f"The inputs are invalid. {describe(errors)}", errors=errors)


class RateLimited(Refusal):
    status, code = 429, "rate_limited"


class QuotaExceeded(Refusal):
    status, code = 429, "quota_exceeded"

    @property
    def model_output(self) -> str:
        return f"The request was refused, and nothing was run. {self.detail} Do not try again before then."


class Unavailable(Refusal):
    status, code = 503, "unavailable"


def describe(errors: Sequence[FieldError]) -> str:
    return " ".join(f"{error['field']}: {error['message']}" for error in errors)


def unwrapped(error: BaseException, kinds: tuple[type[BaseException], ...]) -> BaseException:
    """The first error inside an exception group, if the group holds only these kinds. Otherwise the error itself.

    `asyncio.TaskGroup` wraps whatever its tasks raise. A group that also holds another error is still a crash.
    """
    if not isinstance(error, BaseExceptionGroup) or error.split(kinds)[1] is not None:
        return error
    return unwrapped(error.exceptions[0], kinds)
